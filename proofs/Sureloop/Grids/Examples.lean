import Sureloop.Grids.Adds
import Sureloop.Grids.Atomics
import Sureloop.Grids.Barriers

/-! # Grids: the hypotheses can be met, and are needed -/
namespace Sureloop.Grids.Examples

def zeros : Memory Nat Nat := fun _ => 0

def copy (source target : Nat) (next : Program Nat Nat := .done) : Program Nat Nat :=
  .read source fun value => .write target value next

/-! ## Merging -/

/-- `y[x[i]] = i`, where `y` starts at cell 10. -/
def scatter (i : Nat) : Program Nat Nat := .read i fun position => .write (10 + position) i .done

example : merge id [scatter 0, scatter 1] = sequential id [scatter 0, scatter 1] :=
  merge_eq_sequential (by decide)

/-- The same programs race if `x` repeats a position. -/
theorem disjoint_writes_needed :
    sequential zeros [scatter 0, scatter 1] 10 ≠ sequential zeros [scatter 1, scatter 0] 10 := by
  decide

/-- Disjoint writes are not enough, if one program reads what another writes. -/
theorem unread_writes_needed :
    merge id [copy 0 1, copy 1 2] 2 ≠ sequential id [copy 0 1, copy 1 2] 2 := by decide

/-! ## Barriers -/

/-- Two threads reverse cells 0 and 1 into 20 and 21, through a tile at 10 and 11. -/
def reverse (wait : Program Nat Nat → Program Nat Nat) : Block Nat Nat :=
  ⟨id, [0, 1].map fun t => copy t (10 + t) (wait (copy (11 - t) (20 + t)))⟩

theorem reverse_finishes : ((reverse .barrier).phases 2).Finished :=
  fun _ member => List.eq_of_mem_replicate (n := 2) member

theorem reverse_keepsRule : (reverse .barrier).KeepsRule :=
  Block.keepsRule_of_finished 2 reverse_finishes (by decide)

example (last : Block Nat Nat) (reaches : (reverse .barrier).Reaches last)
    (finished : last.Finished) : last.memory 20 = 1 ∧ last.memory 21 = 0 := by
  rw [reverse_keepsRule.deterministic reaches (Block.reaches_phases _ 2) finished reverse_finishes]
  decide

example (last : Block Nat Nat) (reaches : Block.Reaches ⟨id, [scatter 0, scatter 1]⟩ last)
    (finished : last.Finished) : last.memory = merge id [scatter 0, scatter 1] :=
  reaches.eq_merge (by decide) (by simp [scatter, Program.rest]) finished

/-- Without its barrier, the same block has two results. -/
theorem barrier_needed :
    ∃ one two, (reverse id).Reaches one ∧ (reverse id).Reaches two ∧ one.Finished ∧ two.Finished ∧
      one.memory 20 ≠ two.memory 20 := by
  refine ⟨_, _, reaches_after_thread (before := []) (reaches_after_thread (before := [_]) .refl),
    reaches_after_thread (before := [_]) (reaches_after_thread (before := []) .refl),
    fun _ member => List.eq_of_mem_replicate (n := 2) member,
    fun _ member => List.eq_of_mem_replicate (n := 2) member, by decide⟩

/-! ## Adds -/

theorem crossed {τ : Type} (a b : τ) : Interleaving [[a], [b]] [b, a] :=
  .cons (.cons .nil (.left b .nil)) (.right b (.left a .nil))

example (memory : Memory Nat Int) (a b : Int) :
    addAll (· + ·) memory [(7, b), (7, a)] 7 = memory 7 + (0 + a + b) :=
  atomic_adds (· + ·) Int.add_zero (crossed (7, a) (7, b)) memory 7

/-- With a sum that rounds, the interleaving shows in the result. -/
theorem monoid_needed :
    ∃ (threads : List (List (Nat × Nat))) (one two : _), Interleaving threads one ∧
      Interleaving threads two ∧
      addAll Sums.roundedAdd (fun _ => 1) one 0 ≠ addAll Sums.roundedAdd (fun _ => 1) two 0 :=
  ⟨_, _, _, crossed (0, 1) (0, 4), .cons (.cons .nil (.left _ .nil)) (.left _ (.right _ .nil)),
    by decide⟩

def increment : Program Nat Nat := .read 0 fun value => .write 0 (value + 1) .done

/-- If an add is a read and then a write, one of two can be lost. -/
theorem atomicity_needed :
    ∃ last, Block.Reaches ⟨zeros, [increment, increment]⟩ last ∧ last.Finished ∧
      last.memory 0 = 1 :=
  ⟨_, .step (.access [] _ .read)
      (reaches_after_thread (before := [_]) (reaches_after_thread (before := []) .refl)),
    fun _ member => List.eq_of_mem_replicate (n := 2) member, by decide⟩

/-! ## Exchange and compare-and-swap -/

/-- Threads 0 and 1 each do one atomic to cell 0. -/
def pair (a b : Atomic Nat) : Nat → Thread Nat Nat
  | 0 => .atomic 0 a fun _ => .done
  | 1 => .atomic 0 b fun _ => .done
  | _ => .done

theorem pair_runs (a b : Atomic Nat) :
    Execution (pair a b) zeros [⟨1, 0, b, 0⟩, ⟨0, 0, a, b.apply 0⟩]
      ((zeros.set 0 (b.apply 0)).set 0 (a.apply (b.apply 0))) :=
  .step 1 rfl (.step 0 rfl (.done fun | 0 | 1 | _ + 2 => rfl))

example (a b : Nat) : 0 + b + a = 0 + a + b :=
  (pair_runs (.combine (· + ·) a) (.combine (· + ·) b)).adds_total (cell := 0) (· + ·)
    (values := [a, b]) (.swap ..)

example (a b : Nat) : [a, 0, b].Perm [0, a, b] :=
  (pair_runs (.exchange a) (.exchange b)).exchanges_perm (cell := 0) (values := [a, b]) (.swap ..)

example : ∃ events final,
    Execution (pair (.compareExchange 0 5) (.compareExchange 0 6)) zeros events final ∧
      events.length = 2 ∧ (onCell 0 events).countP (·.returned = 0) = 1 :=
  ⟨_, _, pair_runs .., rfl,
    (pair_runs (.compareExchange 0 5) (.compareExchange 0 6)).exactly_one_succeeds (cell := 0)
      (by simp [onCell]) (by simp [onCell, zeros])⟩

/-- If a compare-and-swap writes the value that it expects, a second one succeeds too. -/
theorem new_value_needed : ∃ events final,
    Execution (pair (.compareExchange 0 5) (.compareExchange 0 0)) zeros events final ∧
      (onCell 0 events).countP (·.returned = 0) = 2 :=
  ⟨_, _, pair_runs .., by decide⟩

end Sureloop.Grids.Examples
