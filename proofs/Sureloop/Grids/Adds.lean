import Sureloop.Grids.Programs
import Sureloop.Semantics
import Sureloop.Sums

/-!
# Atomic adds leave the first value plus the sum

Here a thread is the list of its contributions, each a cell and a value. For threads that act on
what their adds return, see `Execution.adds_total`.
-/
namespace Sureloop.Grids

variable {κ α τ : Type} [DecidableEq κ]

/-- The second list takes the steps of all the threads, and keeps each thread's order. -/
inductive Interleaving : List (List τ) → List τ → Prop
  | nil : Interleaving [] []
  | cons {own later rest steps} : Interleaving later rest → Shuffle own rest steps →
    Interleaving (own :: later) steps

theorem shuffle_perm {a b steps : List τ} (shuffle : Shuffle a b steps) : steps.Perm (a ++ b) := by
  induction shuffle with
  | nil => rfl
  | left step _ rest => exact rest.cons step
  | right step _ rest => exact (rest.cons step).trans List.perm_middle.symm

theorem Interleaving.perm {threads : List (List τ)} {steps : List τ}
    (interleaving : Interleaving threads steps) : steps.Perm threads.flatten := by
  induction interleaving with
  | nil => rfl
  | cons _ shuffle rest => exact (shuffle_perm shuffle).trans (rest.append_left _)

/-- Adds each value to its cell, in one indivisible step. -/
def addAll (add : α → α → α) (memory : Memory κ α) (steps : List (κ × α)) : Memory κ α :=
  steps.foldl (fun memory step => memory.set step.1 (add (memory step.1) step.2)) memory

def contributions (cell : κ) (steps : List (κ × α)) : List α :=
  (steps.filter (·.1 = cell)).map (·.2)

theorem addAll_cell (add : α → α → α) (memory : Memory κ α) (steps : List (κ × α)) (cell : κ) :
    addAll add memory steps cell = (contributions cell steps).foldl add (memory cell) := by
  unfold addAll contributions
  induction steps generalizing memory with
  | nil => rfl
  | cons step later rest => rw [List.foldl_cons, rest]; grind [Memory.set]

/-- In any commutative monoid and any interleaving, each cell ends as its first value plus the sum
of the contributions to it. -/
theorem atomic_adds (add : α → α → α) [Std.Associative add] [Std.Commutative add] {zero : α}
    (identity : ∀ value, add value zero = value) {threads : List (List (κ × α))}
    {steps : List (κ × α)} (interleaving : Interleaving threads steps) (memory : Memory κ α)
    (cell : κ) :
    addAll add memory steps cell =
      add (memory cell) ((contributions cell threads.flatten).foldl add zero) := by
  rw [addAll_cell, ← List.foldl_assoc (op := add), identity]
  exact Sums.fold_perm add ((interleaving.perm.filter _).map _) _

end Sureloop.Grids
