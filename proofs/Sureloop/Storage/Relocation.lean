import Sureloop.Storage.Notes

/-! # `Pairing.Faithful` as obligations on two programs -/
namespace Sureloop

variable {α : Type} {input : Input} {env : List Int}

/-- A hint: who may have put in place the cell that a load reads. The load is named by its store and
its number there. With a `writer` of the source, that one's loops follow the reader's as variables,
and the witness has to have seen its write. -/
structure Supply where
  store : Nat
  load : Nat
  writer : Option Nat
  witnesses : List Witness

/-- Hints. `origins` go by the target's store ids, and `covers`, which say where an iteration of the
source runs, by the source's. -/
structure Relocation where
  origins : List (Nat × Origin)
  covers : List (Nat × List Witness)
  supplies : List Supply
  turns : List (Nat × Turn)

def hintFor {τ : Type} (id : Nat) (otherwise : τ) : List (Nat × τ) → τ
  | [] => otherwise
  | (key, hint) :: rest => bif Nat.beq key id then hint else hintFor id otherwise rest

def Turn.broken (a b : Address) : Turn → Cond
  | .own => (a.meets b).not
  | .rising => .or (.ofBool !Nat.beq a.buffer b.buffer) (.before false b.position a.position)
  | .falling => .or (.ofBool !Nat.beq a.buffer b.buffer) (.before false a.position b.position)

theorem Turn.allows {a b : Address} {turn : Turn} : ¬ (turn.broken a b).holds input env →
    turn.Allows (a.eval input env) (b.eval input env) := by
  cases turn <;> simp [broken, Allows] <;> simp [Address.eval] <;> grind [Nat.beq_eq]

def Turn.isOwn : Turn → Bool
  | .own => true
  | _ => false

/-- Two programs as leaves, with the hints. -/
structure Comparison extends Relocation where
  source : List Leaf
  target : List Leaf
  arguments : List Nat

namespace Comparison

variable (c : Comparison)

def note (store : Store) : Note := .of c.source (hintFor store.id ⟨⟨0, []⟩, none⟩ c.origins) store

def turn (buffer : Nat) : Turn := hintFor buffer .own c.turns

def isArgument (cell : Cell) : Bool := c.arguments.elem cell.buffer.id

/-- One of the witnesses is an iteration of the target, and has the property. -/
def found (witnesses : List Witness) (property : Leaf → List Index → Cond) : Cond :=
  .any <| witnesses.map fun witness => match findLeaf c.target witness.store with
    | some leaf => .and (property leaf witness.loops) (leaf.has witness.loops)
    | none => .never

def isItself (store : Store) : Cond :=
  let note := c.note store
  .and note.valid <| .and
    (bif c.isArgument store.target
      then .and (.ofBool note.isRun) (note.cell.meets store.target.address) else .always)
    (.all <| (note.reads.filter (c.isArgument ·.1)).map fun read => read.2.meets read.1.address)

def uncovered (own : Leaf) : Cond :=
  let covered := c.found (hintFor own.store.id [] c.covers) fun leaf loops =>
    .and (.ofBool ((c.note leaf.store).isRun &&
        (!c.isArgument own.store.target || c.isArgument leaf.store.target)))
      (.equal (substAll loops (c.note leaf.store).time) own.time)
  bif own.store.guarded || c.isArgument own.store.target then covered.fails own.domain else .never

def overtakes (a b : Store) (xs ys : List Index) : Cond :=
  .and (.or (bif c.isArgument a.target then (a.at xs).among ys (b.target :: b.others) else .never)
      (bif c.isArgument b.target then (b.at ys).among xs a.others else .never))
    (.before true (substAll ys (c.note b).time) (substAll xs (c.note a).time))

def outOfTurn (a b : Store) (xs ys : List Index) : Cond :=
  let first := c.note a
  let second := c.note b
  let held := first.cell.subst xs
  let uses := (b.target, second.cell, second.isRun) :: second.reads.map fun (own, meant) =>
    (own, meant, false)
  bif c.isArgument a.target then .never else
  .any <| (uses.filter (Nat.beq ·.1.buffer.id a.target.buffer.id)).map fun (own, meant, after) =>
    .and ((a.at xs).meets (own.address.subst ys)) <|
      .or ((c.turn a.target.buffer.id).broken held (meant.subst ys)) <|
        .and (held.meets (meant.subst ys))
          (.before (first.isRun && !after) (substAll ys second.time) (substAll xs first.time))

def witnesses (store load : Nat) (writer : Option Nat) : List Witness :=
  (c.supplies.filter fun supply => Nat.beq supply.store store && Nat.beq supply.load load &&
    supply.writer == writer).flatMap (·.witnesses)

/-- The iteration of `leaf` puts the cell in place before `reader`, whose variables come first. -/
def puts (reader : Leaf) (read : Cell × Address) (leaf : Leaf) (loops : List Index) : Cond :=
  .and ((leaf.store.at loops).meets (read.1.address.subst reader.own)) <|
    .and (((c.note leaf.store).cell.subst loops).meets (read.2.subst reader.own))
      (.before false (substAll loops leaf.time) (substAll reader.own reader.time))

def unstarted (reader : Leaf) (read : Cell × Address) (load : Nat) : Cond :=
  bif (c.turn read.1.buffer.id).isOwn && !c.arguments.elem read.2.buffer then .never else
    .and (c.found (c.witnesses reader.store.id load none) (c.puts reader read)).not reader.domain

def unsupplied (reader writer : Leaf) (read : Cell × Address) (load : Nat) : Cond :=
  let xs := reader.own
  let ys := variables reader.depth writer.depth
  let supplied := c.found (c.witnesses reader.store.id load writer.store.id) fun leaf loops =>
    .and (c.puts reader read leaf loops) <| .before (c.note leaf.store).isRun
      (substAll ys writer.time) (substAll loops (c.note leaf.store).time)
  .and ((writer.store.at ys).meets (read.2.subst xs)) <|
    .and (.before false (substAll ys writer.time) (substAll xs (c.note reader.store).time)) <|
      .and supplied.not (.and (reader.has xs) (writer.has ys))

def ofLoads (reader : Leaf) : List Obligation :=
  ((c.note reader.store).reads.zipIdx.filter (!c.isArgument ·.1.1)).flatMap fun (read, load) =>
    ⟨s!"store {reader.store.id} reads buffer {read.1.buffer.id} before it is written",
      c.unstarted reader read load⟩ ::
    (c.source.filter (Nat.beq ·.store.target.buffer.id read.2.buffer)).map fun writer =>
      ⟨s!"store {reader.store.id} misses a write to buffer {read.1.buffer.id}",
        c.unsupplied reader writer read load⟩

def obligations : List (List Obligation) :=
  c.target.map (fun leaf => ⟨s!"store {leaf.store.id} is not an iteration of the source",
    (c.isItself leaf.store).fails leaf.domain⟩) ::
  c.source.map (fun own => ⟨s!"an iteration of source {own.store.id} is left out", c.uncovered own⟩) ::
  (c.target.map c.ofLoads ++
  c.target.map fun a => (c.target.filter (a.store.shares ·.store)).map fun b =>
    ⟨s!"store {a.store.id} runs before store {b.store.id}, which does not follow it in the source",
      a.inOrder b fun xs ys => .or (c.overtakes a.store b.store xs ys) (c.outOfTurn a.store b.store xs ys)⟩)

def pairing (world : World α) (source target : List Event) : Pairing α :=
  ⟨world, source, target, fun e => (c.note e.store).role world.input e.loops, c.arguments, c.turn⟩

variable {c} {world : World α} {source target : List Event}

@[simp] theorem isArgument_iff {cell : Cell} : c.isArgument cell ↔ cell.buffer.id ∈ c.arguments :=
  List.elem_iff

theorem found_spec (describes : Describes input c.target target) {witnesses property}
    (holds : (c.found witnesses property).holds input env) : ∃ leaf loops,
    leaf.event input (values input env loops) ∈ target ∧ (property leaf loops).holds input env := by
  simp only [found, Cond.holds_any, List.mem_map] at holds
  obtain ⟨_, ⟨witness, _, rfl⟩, holds⟩ := holds
  split at holds
  · rw [Cond.holds_and, Leaf.holds_has] at holds
    exact ⟨_, _, (describes.2 _).2 ⟨_, List.mem_of_find?_eq_some ‹_›, _, holds.2, rfl⟩, holds.1⟩
  · cases holds

private theorem puts_spec {reader leaf : Leaf} {read : Cell × Address} {loops : List Index}
    (member : leaf.event world.input (values world.input env loops) ∈ target)
    (holds : (c.puts reader read leaf loops).holds world.input env) :
    let own := values world.input env reader.own
    let other := leaf.event world.input (values world.input env loops)
    (c.pairing world source target).Puts other (read.1.place world.input own)
      (read.2.eval world.input own) ∧ other.time < (reader.event world.input own).time := by
  simp only [puts, Cond.holds_and, Address.holds_meets, Store.eval_at, Address.eval_subst,
    Cell.eval_address, Cond.holds_before_false, values_substAll] at holds
  exact ⟨⟨member, holds.1, holds.2.1⟩, holds.2.2⟩

private theorem overtakes_spec {a b : Store} {xs ys : List Index}
    (none : ¬ (c.overtakes a b xs ys).holds input env) :
    let one : Step := ⟨a, values input env xs⟩
    let two : Step := ⟨b, values input env ys⟩
    ((one.writes input).1 ∈ c.arguments ∧ one.Disturbs input two) ∨
    ((two.writes input).1 ∈ c.arguments ∧ two.Disturbs input one) →
    values input one.loops (c.note a).time < values input two.loops (c.note b).time := by
  have := @Store.load_cases input (values input env xs) a
  have := @Store.load_cases input (values input env ys) b
  have id (cell : Cell) (loops) : (cell.place input loops).1 = cell.buffer.id := rfl
  simp only [overtakes, Cond.holds_and, Cond.holds_or, Cond.holds_before_true, values_substAll,
    cond_eq_ite, apply_ite (Cond.holds input env), Cond.holds_never, Bool.if_false_right,
    Bool.and_eq_true, decide_eq_true_eq, isArgument_iff, Address.holds_among, Store.eval_at] at none
  simp only [Step.Disturbs, Step.writes, Step.reads, List.mem_map]
  refine fun disturbs => Decidable.byContradiction fun late => none ⟨?_, late⟩
  clear none late; grind

private theorem outOfTurn_spec {a b : Leaf} {xs ys : List Index}
    (none : ¬ (c.outOfTurn a.store b.store xs ys).holds world.input env)
    (isLocal : a.store.target.buffer.id ∉ c.arguments) {own : Cell} {meant : Address} {after : Bool}
    (member : (own, meant, after) ∈ (b.store.target, (c.note b.store).cell, (c.note b.store).isRun) ::
      (c.note b.store).reads.map fun (own, meant) => (own, meant, false)) :
    let loops := values world.input env ys
    (c.pairing world source target).InTurn (a.event world.input (values world.input env xs))
      (own.place world.input loops) (meant.eval world.input loops)
      (Past (values world.input loops (c.note b.store).time) after) := by
  intro loops same
  have id : a.store.target.buffer.id = own.buffer.id := congrArg Prod.fst same
  simp only [outOfTurn, cond_eq_ite, isArgument_iff, isLocal, if_false, Cond.holds_any, not_exists,
    not_and, List.forall_mem_map] at none
  have none := none _ (List.mem_filter.2 ⟨member, Nat.beq_eq.mpr id.symm⟩)
  simp only [Cond.holds_and, Cond.holds_or, Address.holds_meets, Store.eval_at, Address.eval_subst,
    Cell.eval_address, Cond.holds_before, values_substAll, id] at none
  have allows := Turn.allows fun broken => none ⟨same, .inl broken⟩
  simp only [Address.eval_subst] at allows
  refine ⟨allows, fun cell event => ?_⟩
  have order := fun late => none ⟨same, .inr ⟨cell, late⟩⟩
  simp only [Role.past, Past, pairing, Note.role, Leaf.event, loops]
  clear none allows member same cell; grind

theorem faithful (first : Describes world.input c.source source)
    (second : Describes world.input c.target target) (met : Met world.input c.obligations.flatten)
    (blank : ∀ a b : Place, a.1 ∉ c.arguments → b.1 ∉ c.arguments →
      world.start.memory a = world.start.memory b) : (c.pairing world source target).Faithful := by
  simp only [obligations, List.flatten_cons, List.flatten_append, ← List.flatMap_def, met_append, met_map,
    met_flatMap] at met
  obtain ⟨itself, covered, loads, ordered⟩ := met
  have each {claim : Event → Prop} (holds : ∀ leaf ∈ c.target, ∀ loops, leaf.Has world.input loops →
      claim (leaf.event world.input loops)) (e) (happens : e ∈ target) : claim e := by
    obtain ⟨leaf, member, loops, has, rfl⟩ := (second.2 e).1 happens
    exact holds leaf member loops has
  have itself : ∀ e ∈ target, (c.isItself e.store).holds world.input e.loops :=
    each fun leaf member loops has => by simpa [has.2, Leaf.event] using itself leaf member loops
  simp only [isItself, Cond.holds_and, Cond.holds_all, List.forall_mem_map] at itself
  have fits (e) (happens : e ∈ target) := Note.fits first (itself e happens).1
  have loads {leaf} (member : leaf ∈ c.target) {read} (isRead : read ∈ (c.note leaf.store).reads)
      (isLocal : read.1.buffer.id ∉ c.arguments) : ∃ load,
      (c.unstarted leaf read load).Impossible world.input ∧ ∀ writer ∈ c.source,
        writer.store.target.buffer.id = read.2.buffer →
        (c.unsupplied leaf writer read load).Impossible world.input := by
    obtain ⟨load, isAt⟩ := List.getElem?_of_mem isRead
    have := met_flatMap.1 (loads leaf member) (read, load)
      (List.mem_filter.2 ⟨List.mem_zipIdx_iff_getElem?.2 isAt, by simpa [isArgument] using isLocal⟩)
    exact ⟨load, by simpa using this⟩
  refine ⟨first.1, second.1, blank, fun e h => (fits e h).reads, fun e h => (fits e h).computes,
    fun e h => (fits e h).runs, fun e h => (fits e h).moves, ?_, ?_, ?_, ?_, ?_, ?_, ?_⟩
  · intro e happens argument
    have := (itself e happens).2.1
    rw [isArgument_iff.2 argument] at this
    simpa [pairing, Note.role, Step.writes] using this
  · refine fun e happens => List.forall_mem_map.2 fun read member argument => ?_
    simpa using (itself e happens).2.2 read (List.mem_filter.2 ⟨member, isArgument_iff.2 argument⟩)
  · intro _ happened needed
    obtain ⟨own, member, loops, has, rfl⟩ := (first.2 _).1 happened
    have found := covered own member loops
    have needed : own.store.guarded || c.isArgument own.store.target :=
      Bool.or_eq_true_iff.2 (needed.imp_right isArgument_iff.2)
    simp only [uncovered, needed, cond_true, Cond.holds_fails, has.2, and_true,
      Decidable.not_not] at found
    obtain ⟨leaf, _, happens, holds⟩ := found_spec second found
    simp only [Cond.holds_and, Cond.holds_ofBool, Cond.holds_equal, values_substAll, Bool.and_eq_true] at holds
    exact ⟨_, happens, holds.1.1, holds.2, fun argument =>
      show leaf.store.target.buffer.id ∈ c.arguments by
        simpa [(isArgument_iff (cell := own.store.target)).2 argument] using holds.1.2⟩
  · refine each fun a isA _ hasA => each fun b isB _ hasB order disturbs => ?_
    have shares : a.store.shares b.store := Store.shares_of_disturbs (disturbs.imp And.right And.right)
    obtain ⟨_, _, _, rfl, rfl, none⟩ :=
      Leaf.inOrder_spec (ordered a isA b (List.mem_filter.2 ⟨isB, shares⟩)) hasA hasB order
    exact overtakes_spec (none <| (Cond.holds_or ..).2 <| .inl ·) disturbs
  · refine each fun a isA one hasA => each fun b isB two hasB order isLocal => ?_
    have inOrder (disturbs : (a.event world.input one).Disturbs world.input (b.event world.input two).toStep) :=
      have shares : a.store.shares b.store := Store.shares_of_disturbs (.inl disturbs)
      Leaf.inOrder_spec (ordered a isA b (List.mem_filter.2 ⟨isB, shares⟩)) hasA hasB order
    refine ⟨fun same => ?_, List.forall_mem_map.2 fun read member same => ?_⟩
    · obtain ⟨_, _, _, rfl, rfl, none⟩ := inOrder (.inl same)
      exact outOfTurn_spec (source := source) (target := target)
        (none <| (Cond.holds_or ..).2 <| .inr ·) isLocal (.head _) same
    · have isRead := (fits _ ((second.2 _).2 ⟨b, isB, two, hasB, rfl⟩)).reads _ (List.mem_map_of_mem member)
      obtain ⟨_, _, _, rfl, rfl, none⟩ := inOrder (.inr (same ▸ isRead))
      exact outOfTurn_spec (source := source) (target := target) (none <| (Cond.holds_or ..).2 <| .inr ·)
        isLocal (.tail _ (List.mem_map.2 ⟨_, member, rfl⟩)) same
  · refine each fun reader member one has => List.forall_mem_map.2 ?_
    intro read isRead isLocal _ happened before same
    obtain ⟨writer, isWriter, two, wrote, rfl⟩ := (first.2 _).1 happened
    obtain ⟨load, _, never⟩ := loads member isRead isLocal
    have found := never writer isWriter (congrArg Prod.fst same) (one ++ two)
    have left := Leaf.values_own has two
    have right := values_second (input := world.input) has.1 wrote.1
    simp only [unsupplied, Cond.holds_and, Address.holds_meets, Store.eval_at, Address.eval_subst,
      Cond.holds_before_false, values_substAll, Leaf.holds_has, left, right, has, wrote, and_true,
      Cond.holds_not, not_and, Decidable.not_not] at found
    obtain ⟨leaf, _, happens, holds⟩ := found_spec second (found same before)
    simp only [Cond.holds_and, Cond.holds_before, values_substAll, right] at holds
    have puts := puts_spec (source := source) happens holds.1
    simp only [left] at puts
    exact ⟨_, puts.1, puts.2, holds.2⟩
  · refine each fun reader member one has => List.forall_mem_map.2 fun read isRead isLocal => ?_
    obtain ⟨load, never, _⟩ := loads member isRead isLocal
    have found := never one
    rw [unstarted, cond_eq_ite] at found; split at found
    · rename_i plain
      simp only [Bool.and_eq_true, Bool.not_eq_true', List.elem_eq_mem, decide_eq_false_iff_not] at plain
      exact .inl ⟨show c.turn read.1.buffer.id = .own by grind [Turn.isOwn], plain.2⟩
    · obtain ⟨leaf, _, happens, holds⟩ := found_spec second (by simpa [has.2] using found)
      have puts := puts_spec (source := source) happens holds
      simp only [Leaf.own, values_all has.1] at puts
      exact .inr ⟨_, puts⟩

end Comparison

end Sureloop
