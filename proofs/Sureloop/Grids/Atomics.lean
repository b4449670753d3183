import Sureloop.Grids.Programs
import Sureloop.Sums

/-!
# Atomics follow a linear order in each cell

Threads take indivisible steps in any order. What a thread does next may depend on what its atomics
returned, as in a loop around a compare-and-swap.
-/
namespace Sureloop.Grids

inductive Atomic (α : Type) where
  /-- An add, a minimum, a maximum or a bitwise operation. -/
  | combine (op : α → α → α) (value : α)
  | exchange (value : α)
  | compareExchange (expected value : α)

inductive Thread (κ α : Type) where
  | done
  | atomic (cell : κ) (operation : Atomic α) (next : α → Thread κ α)

structure Event (κ α : Type) where
  thread : Nat
  cell : κ
  operation : Atomic α
  returned : α

variable {κ α : Type}

/-- The events are a whole run of a thread in program order, given what they returned. -/
inductive Thread.Performs : Thread κ α → List (Event κ α) → Prop
  | done : Performs .done []
  | atomic {event : Event κ α} {next later} : Performs (next event.returned) later →
    Performs (.atomic event.cell event.operation next) (event :: later)

variable [DecidableEq α]

/-- What an operation leaves in a cell that held `old`. It returns `old`. -/
def Atomic.apply (old : α) : Atomic α → α
  | .combine op value => op old value
  | .exchange value => value
  | .compareExchange expected value => if old = expected then value else old

/-- From `first` to `last`, each event returns what the one before it left. -/
def Linear (first : α) : List (Event κ α) → α → Prop
  | [], last => last = first
  | event :: later, last => event.returned = first ∧ Linear (event.operation.apply first) later last

/-- The first value and the operations decide what each returns, and the last value. -/
theorem Linear.unique {first last final : α} {events others : List (Event κ α)}
    (one : Linear first events last) (two : Linear first others final)
    (same : events.map (·.operation) = others.map (·.operation)) :
    events.map (·.returned) = others.map (·.returned) ∧ last = final := by
  induction events generalizing first others <;> cases others <;> grind [Linear]

theorem Linear.combined {first last : α} {events : List (Event κ α)} {op : α → α → α}
    {values : List α} (linear : Linear first events last)
    (combines : events.map (·.operation) = values.map (.combine op)) :
    last = values.foldl op first := by
  induction events generalizing first values <;> cases values <;> grind [Linear, Atomic.apply]

theorem Linear.exchanged {first last : α} {events : List (Event κ α)} {values : List α}
    (linear : Linear first events last)
    (exchanges : events.map (·.operation) = values.map .exchange) :
    events.map (·.returned) ++ [last] = first :: values := by
  induction events generalizing first values <;> cases values <;> grind [Linear, Atomic.apply]

/-- Compare-and-swaps that all expect some other value change nothing. -/
theorem Linear.refused {first last expected : α} {events : List (Event κ α)}
    (linear : Linear first events last) (different : first ≠ expected)
    (swaps : ∀ event ∈ events, ∃ value, event.operation = .compareExchange expected value) :
    last = first ∧ ∀ event ∈ events, event.returned = first := by
  induction events with
  | nil => exact ⟨linear, nofun⟩
  | cons event later rest =>
    have ⟨value, swap⟩ := swaps event (by simp)
    grind [Linear, Atomic.apply]

/-- A permutation of a list's image is the image of a permutation. -/
theorem exists_perm_of_perm_map {σ τ : Type} {f : σ → τ} {images : List τ} {values : List σ}
    (same : images.Perm (values.map f)) :
    ∃ ordered : List σ, ordered.Perm values ∧ images = ordered.map f := by
  induction images generalizing values with
  | nil => exact ⟨values, .rfl, same.nil_eq⟩
  | cons image later rest =>
    obtain ⟨value, member, rfl⟩ := List.mem_map.mp (same.subset List.mem_cons_self)
    obtain ⟨before, after, rfl⟩ := List.append_of_mem member
    obtain ⟨ordered, shuffled, rfl⟩ := rest (same.trans (List.perm_middle.map f)).cons_inv
    exact ⟨value :: ordered, (shuffled.cons value).trans List.perm_middle.symm, rfl⟩

variable [DecidableEq κ]

/-- Numbered threads run to their ends in some interleaving, with these events and this memory. -/
inductive Execution : (Nat → Thread κ α) → Memory κ α → List (Event κ α) → Memory κ α → Prop
  | done {threads memory} : (∀ number, threads number = .done) → Execution threads memory [] memory
  | step {threads memory cell operation next later final} (number : Nat) :
    threads number = .atomic cell operation next →
    Execution (fun other => if other = number then next (memory cell) else threads other)
      (memory.set cell (operation.apply (memory cell))) later final →
    Execution threads memory (⟨number, cell, operation, memory cell⟩ :: later) final

def onCell (cell : κ) (events : List (Event κ α)) : List (Event κ α) :=
  events.filter (·.cell = cell)

def ofThread (number : Nat) (events : List (Event κ α)) : List (Event κ α) :=
  events.filter (·.thread = number)

namespace Execution

variable {threads others : Nat → Thread κ α} {memory final start result : Memory κ α}
  {events trace : List (Event κ α)} {cell : κ}

theorem linear (execution : Execution threads memory events final) (cell : κ) :
    Linear (memory cell) (onCell cell events) (final cell) := by
  induction execution <;> grind [onCell, Linear, Memory.set]

theorem performs (execution : Execution threads memory events final) (number : Nat) :
    (threads number).Performs (ofThread number events) := by
  induction execution with
  | done ended => exact ended number ▸ .done
  | @step _ memory cell operation _ _ _ mover ready _ later =>
    by_cases own : mover = number
    · subst own
      simp only [ofThread, List.filter_cons, ready, decide_true, if_true] at later ⊢
      exact .atomic (event := ⟨mover, cell, operation, memory cell⟩) later
    · simpa [ofThread, own, Ne.symm own] using later

/-- The operations on a cell form a sequence in which each returns what the one before it left. Each
thread's part of that sequence is what its own run does to the cell, in program order. -/
theorem linear_order (execution : Execution threads memory events final) (cell : κ) :
    Linear (memory cell) (onCell cell events) (final cell) ∧
      ∀ number, (threads number).Performs (ofThread number events) ∧
        ofThread number (onCell cell events) = onCell cell (ofThread number events) :=
  ⟨execution.linear cell, fun number =>
    ⟨execution.performs number, by simp [ofThread, onCell, Bool.and_comm]⟩⟩

/-- Two executions that do the same to one cell see the same there, whatever they do elsewhere. -/
theorem other_cells_irrelevant (one : Execution threads memory events final)
    (two : Execution others start trace result) (begin : memory cell = start cell)
    (same : (onCell cell events).map (·.operation) = (onCell cell trace).map (·.operation)) :
    (onCell cell events).map (·.returned) = (onCell cell trace).map (·.returned) ∧
      final cell = result cell :=
  (one.linear cell).unique (begin ▸ two.linear cell) same

/-- A cell that gets only adds ends as its first value plus their sum, even if the threads act on
what the adds return. `values` lists the contributions in any order. -/
theorem adds_total (execution : Execution threads memory events final) (add : α → α → α)
    [Std.Associative add] [Std.Commutative add] {values : List α}
    (adds : ((onCell cell events).map (·.operation)).Perm (values.map (.combine add))) :
    final cell = values.foldl add (memory cell) := by
  have ⟨ordered, same, equal⟩ := exists_perm_of_perm_map adds
  rw [(execution.linear cell).combined equal, Sums.fold_perm add same]

/-- Exchanges neither lose nor copy a value: those returned and the last are those written and the
first. `values` lists the written ones in any order. -/
theorem exchanges_perm (execution : Execution threads memory events final) {values : List α}
    (exchanges : ((onCell cell events).map (·.operation)).Perm (values.map .exchange)) :
    (final cell :: (onCell cell events).map (·.returned)).Perm (memory cell :: values) := by
  have ⟨ordered, same, equal⟩ := exists_perm_of_perm_map exchanges
  refine (List.perm_append_singleton ..).symm.trans ?_
  rw [(execution.linear cell).exchanged equal]
  exact same.cons _

/-- Of compare-and-swaps that expect a cell's first value and write others, the earliest succeeds.
Its value stays, and all the others return it. -/
theorem first_wins (execution : Execution threads memory events final)
    (someone : onCell cell events ≠ [])
    (swaps : ∀ event ∈ onCell cell events,
      ∃ value, value ≠ memory cell ∧ event.operation = .compareExchange (memory cell) value) :
    ∃ winner losers, onCell cell events = winner :: losers ∧ winner.returned = memory cell ∧
      winner.operation = .compareExchange (memory cell) (final cell) ∧
      final cell ≠ memory cell ∧ ∀ loser ∈ losers, loser.returned = final cell := by
  have linear := execution.linear cell
  obtain ⟨winner, losers, split⟩ := List.exists_cons_of_ne_nil someone
  simp only [split, List.forall_mem_cons, Linear] at swaps linear
  have ⟨value, different, swap⟩ := swaps.1
  simp only [swap, Atomic.apply, if_true] at linear
  obtain ⟨rfl, lost⟩ := linear.2.refused different fun event member =>
    (swaps.2 event member).imp fun _ => And.right
  exact ⟨winner, losers, split, linear.1, swap, different, lost⟩

/-- So exactly one of them returns the value that it expects. -/
theorem exactly_one_succeeds (execution : Execution threads memory events final)
    (someone : onCell cell events ≠ [])
    (swaps : ∀ event ∈ onCell cell events,
      ∃ value, value ≠ memory cell ∧ event.operation = .compareExchange (memory cell) value) :
    (onCell cell events).countP (·.returned = memory cell) = 1 := by
  have ⟨winner, losers, split, won, _, different, lost⟩ := execution.first_wins someone swaps
  simp +contextual [split, won, lost, different]

end Execution

end Sureloop.Grids
