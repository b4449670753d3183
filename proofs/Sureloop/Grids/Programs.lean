/-!
# Programs that share a memory

A program is a tree of reads and writes, so addresses and branches may depend on what it has read.
Its footprint is what it touches when it runs alone.
-/
namespace Sureloop.Grids

variable {κ α : Type} [DecidableEq κ]

/-- Cells are of type `κ`, and their values of type `α`. -/
abbrev Memory (κ α : Type) := κ → α

def Memory.set (memory : Memory κ α) (cell : κ) (value : α) : Memory κ α :=
  fun other => if other = cell then value else memory other

inductive Program (κ α : Type) where
  | done
  | read (cell : κ) (next : α → Program κ α)
  | write (cell : κ) (value : α) (next : Program κ α)
  | barrier (next : Program κ α)

namespace Program

/-- Runs a program alone, to its end or its next barrier. The next three follow the same run. -/
def run (memory : Memory κ α) : Program κ α → Memory κ α
  | done | barrier _ => memory
  | read cell next => (next (memory cell)).run memory
  | write cell value next => next.run (memory.set cell value)

/-- Where the run stops. -/
def rest (memory : Memory κ α) : Program κ α → Program κ α
  | done => done
  | barrier next => barrier next
  | read cell next => (next (memory cell)).rest memory
  | write cell value next => next.rest (memory.set cell value)

def reads (memory : Memory κ α) : Program κ α → List κ
  | done | barrier _ => []
  | read cell next => cell :: (next (memory cell)).reads memory
  | write cell value next => next.reads (memory.set cell value)

def writes (memory : Memory κ α) : Program κ α → List κ
  | done | barrier _ => []
  | read cell next => (next (memory cell)).writes memory
  | write cell value next => cell :: next.writes (memory.set cell value)

/-- Run alone from `memory`, `a` writes no cell that `b` reads or writes. -/
def Spares (memory : Memory κ α) (a b : Program κ α) : Prop :=
  ∀ cell ∈ a.writes memory, cell ∉ b.reads memory ∧ cell ∉ b.writes memory

instance (memory : Memory κ α) (a b : Program κ α) : Decidable (Spares memory a b) :=
  inferInstanceAs (Decidable (∀ _ ∈ _, _))

variable {program : Program κ α} {memory other : Memory κ α} {cell : κ}

theorem run_unwritten (unwritten : cell ∉ program.writes memory) :
    program.run memory cell = memory cell := by
  induction program generalizing memory <;> simp_all [run, writes, Memory.set]

/-- What a program does from two memories is the same. -/
structure Alike (program : Program κ α) (memory other : Memory κ α) : Prop where
  reads : program.reads other = program.reads memory
  writes : program.writes other = program.writes memory
  rest : program.rest other = program.rest memory
  run : ∀ cell ∈ program.writes memory, program.run other cell = program.run memory cell

/-- A run depends only on the cells that it reads. -/
theorem alike (agree : ∀ cell ∈ program.reads memory, other cell = memory cell) :
    Alike program memory other := by
  induction program generalizing memory other with
  | done | barrier => exact ⟨rfl, rfl, rfl, nofun⟩
  | read cell next later =>
    simp only [reads, List.forall_mem_cons] at agree
    have ⟨_, _, _, _⟩ := later (memory cell) agree.2
    constructor <;> simpa [reads, writes, rest, run, agree.1]
  | write cell value next later =>
    have ⟨sameReads, sameWrites, sameRest, sameRun⟩ :=
      later (memory := memory.set cell value) (other := other.set cell value)
        (by grind [reads, Memory.set])
    refine ⟨sameReads, congrArg _ sameWrites, sameRest, fun target written => ?_⟩
    by_cases again : target ∈ next.writes (memory.set cell value)
    · exact sameRun target again
    · rw [run, run, run_unwritten again, run_unwritten (sameWrites ▸ again)]
      grind [writes, Memory.set]

end Program

/-- No program writes a cell that another reads or writes, when each runs alone from `memory`. -/
def RaceFree (memory : Memory κ α) (programs : List (Program κ α)) : Prop :=
  programs.Pairwise fun a b => a.Spares memory b ∧ b.Spares memory a

instance (memory : Memory κ α) (programs : List (Program κ α)) :
    Decidable (RaceFree memory programs) :=
  inferInstanceAs (Decidable (List.Pairwise ..))

theorem RaceFree.perm {memory : Memory κ α} {programs others : List (Program κ α)}
    (free : RaceFree memory programs) (same : programs.Perm others) : RaceFree memory others :=
  List.Pairwise.perm free same And.symm

/-- Runs one program after another. -/
def sequential (memory : Memory κ α) (programs : List (Program κ α)) : Memory κ α :=
  programs.foldl Program.run memory

end Sureloop.Grids
