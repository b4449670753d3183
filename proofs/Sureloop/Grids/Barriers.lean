import Sureloop.Grids.Merge

/-!
# Blocks that keep the barrier rule are deterministic

Threads take single reads and writes in any order, and pass a barrier together. A phase is what lies
between two barriers. The rule is asked only of the run that takes each phase thread after thread.
-/
namespace Sureloop.Grids

variable {κ α : Type} [DecidableEq κ]

/-- One read or write. -/
inductive Access : Memory κ α → Program κ α → Memory κ α → Program κ α → Prop
  | read {memory cell next} : Access memory (.read cell next) memory (next (memory cell))
  | write {memory cell value next} :
    Access memory (.write cell value next) (memory.set cell value) next

/-- A thread is at a barrier, or has ended. -/
def Program.waits : Program κ α → Bool
  | .done | .barrier _ => true
  | _ => false

def Program.pass : Program κ α → Program κ α
  | .barrier next => next
  | program => program

structure Block (κ α : Type) where
  memory : Memory κ α
  threads : List (Program κ α)

/-- Any thread makes one access, or all wait and then pass their barriers. -/
inductive Block.Step : Block κ α → Block κ α → Prop
  | access {memory thread changed next} (before after) : Access memory thread changed next →
    Step ⟨memory, before ++ thread :: after⟩ ⟨changed, before ++ next :: after⟩
  | barrier {memory threads} : (∀ thread ∈ threads, thread.waits) →
    Step ⟨memory, threads⟩ ⟨memory, threads.map .pass⟩

/-- Every interleaving. -/
inductive Block.Reaches : Block κ α → Block κ α → Prop
  | refl {block} : Reaches block block
  | step {block next last} : Step block next → Reaches next last → Reaches block last

def Block.Finished (block : Block κ α) : Prop := ∀ thread ∈ block.threads, thread = .done

/-- Where each thread stops, when they run one after another. -/
def stops (memory : Memory κ α) : List (Program κ α) → List (Program κ α)
  | [] => []
  | thread :: later => thread.rest memory :: stops (thread.run memory) later

/-- Runs thread after thread up to the barrier, and then passes it. -/
def Block.phase (block : Block κ α) : Block κ α :=
  ⟨sequential block.memory block.threads, (stops block.memory block.threads).map .pass⟩

def Block.phases (block : Block κ α) : Nat → Block κ α
  | 0 => block
  | count + 1 => block.phase.phases count

/-- In no phase does a thread write a cell that another reads or writes. -/
def Block.KeepsRule (block : Block κ α) : Prop :=
  ∀ count, RaceFree (block.phases count).memory (block.phases count).threads

variable {memory changed : Memory κ α} {thread next : Program κ α}
  {threads before after : List (Program κ α)} {block last other : Block κ α}

theorem stops_eq_map (free : RaceFree memory threads) (unseen : Unseen threads memory changed) :
    stops changed threads = threads.map (·.rest memory) := by
  induction threads generalizing changed with
  | nil => rfl
  | cons first later rest =>
    rw [stops, rest free.of_cons (unseen.after free), (Program.alike (unseen first (by simp))).rest]
    rfl

/-! ## An access changes neither the rule nor the phase's outcome -/

theorem Access.same (access : Access memory thread changed next) :
    next.run changed = thread.run memory ∧ next.rest changed = thread.rest memory ∧
      next.reads changed ⊆ thread.reads memory ∧ next.writes changed ⊆ thread.writes memory := by
  cases access <;> simp [Program.run, Program.rest, Program.reads, Program.writes]

theorem Access.alike (access : Access memory thread changed next)
    (free : RaceFree memory (thread :: threads)) : ∀ peer ∈ threads, peer.Alike memory changed := by
  refine fun peer member => Program.alike fun cell read => ?_
  have spared := (List.rel_of_pairwise_cons free member).1 cell
  cases access <;> grind [Program.writes, Memory.set]

theorem Access.raceFree (access : Access memory thread changed next)
    (free : RaceFree memory (thread :: threads)) : RaceFree changed (next :: threads) := by
  have alike := access.alike free
  have ⟨_, _, reads, writes⟩ := access.same
  refine .cons (fun peer member => ?_) (free.of_cons.imp_of_mem fun a b spares => ?_)
  · have spares := List.rel_of_pairwise_cons free member
    simp only [Program.Spares, (alike _ member).reads, (alike _ member).writes] at spares ⊢
    grind
  · simpa only [Program.Spares, (alike _ a).reads, (alike _ a).writes, (alike _ b).reads,
      (alike _ b).writes] using spares

theorem Access.phase (access : Access memory thread changed next)
    (free : RaceFree memory (before ++ thread :: after)) :
    RaceFree changed (before ++ next :: after) ∧
      Block.phase ⟨changed, before ++ next :: after⟩ =
        Block.phase ⟨memory, before ++ thread :: after⟩ := by
  have front := free.perm List.perm_middle
  have still := (access.raceFree front).perm List.perm_middle.symm
  have ⟨run, rest, _⟩ := access.same
  have peers := List.map_congr_left fun peer member => (access.alike front peer member).rest
  have ⟨left, right⟩ := List.append_inj (List.map_append ▸ List.map_append ▸ peers) (by simp)
  refine ⟨still, ?_⟩
  simp only [Block.phase, stops_eq_map free .refl, stops_eq_map still .refl,
    sequential_perm free List.perm_middle, sequential_perm still List.perm_middle]
  simp only [sequential, List.foldl_cons, List.map_append, List.map_cons, run, rest, left, right]

/-! ## Determinism -/

theorem phase_of_waiting (waiting : ∀ thread ∈ threads, thread.waits) :
    Block.phase ⟨memory, threads⟩ = ⟨memory, threads.map .pass⟩ := by
  induction threads with
  | nil => rfl
  | cons first later rest =>
    cases first <;>
      simp_all [Block.phase, sequential, stops, Program.waits, Program.run, Program.rest]

theorem Block.Finished.phases (finished : block.Finished) (count : Nat) :
    block.phases count = block := by
  have fixed : block.phase = block := by
    rw [phase_of_waiting fun thread member => by rw [finished thread member]; rfl,
      List.map_congr_left (g := id) fun thread member => by rw [finished thread member]; rfl]
    simp
  induction count <;> simp only [Block.phases, *]

/-- Every interleaving that finishes ends as the run that takes each phase thread after thread. -/
theorem Block.Reaches.eq_phases (reaches : block.Reaches last) (rule : block.KeepsRule)
    (finished : last.Finished) : ∃ enough, ∀ count ≥ enough, block.phases count = last := by
  induction reaches with
  | refl => exact ⟨0, fun count _ => finished.phases count⟩
  | step step _ later =>
    cases step with
    | access before after access =>
      have ⟨free, same⟩ := access.phase (rule 0)
      have ⟨enough, ends⟩ := later (fun
        | 0 => free
        | count + 1 => by simpa only [phases, same] using rule (count + 1)) finished
      refine ⟨enough + 1, fun | count + 1, _ => ?_⟩
      simpa only [phases, same] using ends (count + 1) (by omega)
    | barrier waiting =>
      have ⟨enough, ends⟩ := later
        (fun count => by simpa only [phases, phase_of_waiting waiting] using rule (count + 1))
        finished
      refine ⟨enough + 1, fun | count + 1, _ => ?_⟩
      rw [phases, phase_of_waiting waiting, ends count (by omega)]

/-- Any two interleavings that finish leave the same memory. -/
theorem Block.KeepsRule.deterministic (rule : block.KeepsRule) (one : block.Reaches last)
    (two : block.Reaches other) (first : last.Finished) (second : other.Finished) :
    last.memory = other.memory := by
  have ⟨a, endsOne⟩ := one.eq_phases rule first
  have ⟨b, endsTwo⟩ := two.eq_phases rule second
  rw [← endsOne (a + b) (by omega), ← endsTwo (a + b) (by omega)]

/-- If the phases finish, the rule need only be checked up to there. -/
theorem Block.keepsRule_of_finished (enough : Nat) (finished : (block.phases enough).Finished)
    (free : ∀ count ≤ enough, RaceFree (block.phases count).memory (block.phases count).threads) :
    block.KeepsRule := by
  intro count
  induction enough generalizing block count with
  | zero => exact (Finished.phases (block := block) finished count).symm ▸ free 0 (Nat.le_refl 0)
  | succ enough later =>
    cases count with
    | zero => exact free 0 (by omega)
    | succ count => exact later finished (fun count _ => free (count + 1) (by omega)) count

/-- Without barriers, every interleaving of race-free programs gives their merge. -/
theorem Block.Reaches.eq_merge (reaches : Reaches ⟨memory, threads⟩ last)
    (free : RaceFree memory threads) (plain : ∀ thread ∈ threads, thread.rest memory = .done)
    (finished : last.Finished) : last.memory = merge memory threads := by
  have ended : (phase ⟨memory, threads⟩).Finished := by
    simp +contextual [Finished, phase, stops_eq_map free .refl, plain, Program.pass]
  have rule : KeepsRule ⟨memory, threads⟩ := keepsRule_of_finished 1 ended fun
    | 0, _ => free
    | 1, _ => List.pairwise_of_forall_mem_list fun a first b second => by
      simp [ended a first, ended b second, Program.Spares, Program.writes]
  have ⟨enough, ends⟩ := reaches.eq_phases rule finished
  rw [← ends (enough + 1) (by omega), phases, ended.phases, merge_eq_sequential free]
  rfl

/-! ## Thread after thread is itself an interleaving -/

theorem reaches_after_thread
    (later : Block.Reaches ⟨thread.run memory, before ++ thread.rest memory :: after⟩ last) :
    Block.Reaches ⟨memory, before ++ thread :: after⟩ last := by
  induction thread generalizing memory with
  | done | barrier => exact later
  | read cell next rest => exact .step (.access before after .read) (rest _ later)
  | write cell value next rest => exact .step (.access before after .write) (rest later)

theorem Program.rest_waits (thread : Program κ α) (memory : Memory κ α) :
    (thread.rest memory).waits := by
  induction thread generalizing memory <;> simp only [rest, waits.eq_1, waits.eq_2, *]

theorem reaches_after_phase (waiting : ∀ thread ∈ before, thread.waits)
    (later : Block.Reaches
      ⟨sequential memory threads, (before ++ stops memory threads).map .pass⟩ last) :
    Block.Reaches ⟨memory, before ++ threads⟩ last := by
  induction threads generalizing memory before with
  | nil => exact .step (.barrier (by simpa using waiting)) later
  | cons first others rest =>
    apply reaches_after_thread
    rw [List.append_cons]
    exact rest (by grind [Program.rest_waits]) (by simpa [stops, sequential] using later)

theorem Block.reaches_phases (block : Block κ α) (count : Nat) :
    block.Reaches (block.phases count) := by
  induction count generalizing block with
  | zero => exact .refl
  | succ count later => exact reaches_after_phase (before := []) nofun (later block.phase)

end Sureloop.Grids
