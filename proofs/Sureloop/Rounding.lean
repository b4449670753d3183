import Sureloop.Rounding.Estimates
import Sureloop.Rounding.Writes

/-!
# From budgets to `Kernel.Rounds`

A store that accumulates charges its additions to its target, each time that it runs. The check is
that no cell's charges can pass its buffer's budget.
-/
namespace Sureloop

variable {m : Machine} {most : Nat → Nat} {input : Input} {isError : Formula → Bool}

namespace Budgets

variable (budgets : Budgets) (arithmetic : Arithmetic)

def charge (store : Store) : Polynomial :=
  match store.value.estimate arithmetic budgets store.target with
  | some ⟨true, additions, _⟩ => additions
  | _ => []

def allow (store : Store) : Bool :=
  store.is store &&
  (store.target.buffer.id ∉ budgets.fixed || store.value.isFixed arithmetic.loose budgets.fixed) &&
  (budgets.of.lookup store.target.buffer.id).all fun budget =>
    (store.value.estimate arithmetic budgets store.target).any fun e =>
      e.before.within budget.before && (e.accumulates || e.additions.within budget.base)

/-- The most that these stores can charge to one cell of the buffer. -/
def charges (counts : List Count) (program : Stmt) (buffer : Nat) : List Store → Option Polynomial
  | [] => some []
  | store :: rest => (charges counts program buffer rest).bind fun later =>
    if store.target.buffer.id ≠ buffer ∨ budgets.charge arithmetic store = [] then later
    else (store.mostWrites counts program).map fun writes =>
      writes.times (budgets.charge arithmetic store) ++ later

def check (kernel : Kernel) (counts : List Count) (buffer : Nat) (roundings : Polynomial) : Bool :=
  kernel.reorders.all arithmetic.mayReorder &&
  kernel.source.stores.all (budgets.allow arithmetic) &&
  (budgets.of.all fun (id, budget) =>
    (budgets.charges arithmetic counts kernel.source id kernel.source.stores).any fun charges =>
      (budget.base ++ charges).within budget.additions) &&
  (budgets.of.lookup buffer).any fun budget => (budget.additions ++ budget.before).within roundings

def charged (input : Input) (most : Nat → Nat) (place : Place) (steps : List Step) : Nat :=
  (steps.map fun step =>
    if step.writes input = place then (budgets.charge arithmetic step.store).eval most else 0).sum

def had (input : Input) (most : Nat → Nat) (steps : List Step) (place : Place) : Nat :=
  ((budgets.of.lookup place.1).map (·.base.eval most)).getD 0 + budgets.charged arithmetic input most place steps

variable {budgets arithmetic}

theorem charged_le {counts program} (bounded : Bounded input (Stmt.steps input [] program) counts most)
    {place : Place} {stores : List Store} {limit}
    (found : budgets.charges arithmetic counts program place.1 stores = some limit)
    (itself : ∀ store ∈ stores, store.is store) {steps : List Step}
    (part : steps.Sublist (program.steps input [])) (own : ∀ step ∈ steps, step.store ∈ stores) :
    budgets.charged arithmetic input most place steps ≤ limit.eval most := by
  induction stores generalizing limit steps with
  | nil => simp_all [charged, List.eq_nil_iff_forall_not_mem.2 (by simpa using own : ∀ step, step ∉ steps)]
  | cons store rest ih =>
    obtain ⟨later, others, found⟩ := Option.bind_eq_some_iff.1 found
    let isOther (step : Step) : Bool := @decide (step.store ≠ store) (Classical.propDecidable _)
    replace ih := ih others (by grind) (steps := steps.filter isOther) (List.filter_sublist.trans part)
      (by simp [isOther]; grind)
    let each := if store.target.buffer.id = place.1 then (budgets.charge arithmetic store).eval most else 0
    have split : budgets.charged arithmetic input most place steps ≤
        store.writes input place steps * each + budgets.charged arithmetic input most place (steps.filter isOther) := by
      have itself := itself store (.head _)
      clear ih part own
      induction steps with
      | nil => simp [charged]
      | cons step _ ih =>
        have : step.writes input = place → step.store.target.buffer.id = place.1 := congrArg Prod.fst
        simp only [charged, Store.writes, List.countP_cons, List.filter_cons, Nat.add_mul, isOther, each] at ih ⊢
        by_cases step.store = store <;> by_cases step.writes input = place <;> simp_all <;> omega
    refine Nat.le_trans split ?_
    split at found
    · have : each = 0 := by grind [Polynomial.eval_nil]
      cases found; simpa [this] using ih
    · obtain ⟨writes, few, rfl⟩ := Option.map_eq_some_iff.1 found
      rw [Polynomial.eval_append, Polynomial.eval_times]
      exact Nat.add_le_add (Nat.mul_le_mul (Nat.le_trans part.countP_le (Store.writes_le bounded few place))
        (by grind)) ih

theorem Hold.step {done : List Step} {state : State Formula} {step : Step}
    (hold : budgets.Hold m most (budgets.had m.toArithmetic input most done) state.memory)
    (within : ∀ (place : Place) budget, budgets.of.lookup place.1 = some budget →
      budgets.had m.toArithmetic input most done place ≤ budget.additions.eval most)
    (allowed : budgets.allow m.toArithmetic step.store) :
    budgets.Hold m most (budgets.had m.toArithmetic input most (done ++ [step]))
      (step.run input (formulas isError) state).memory := by
  simp only [allow, Bool.and_eq_true, Bool.or_eq_true, decide_eq_true_eq] at allowed
  constructor <;> intro place <;> simp only [Step.run] <;> split
  · subst place
    exact fun member => Expr.fixed_isSome hold.fixed (allowed.1.2.resolve_left (· member))
  · exact hold.fixed place
  · subst place
    intro budget (found : budgets.of.lookup step.store.target.buffer.id = _)
    have allowed := allowed.2
    simp only [found, Option.all_some, Option.any_eq_true, Bool.and_eq_true, Bool.or_eq_true] at allowed
    obtain ⟨⟨accumulates, additions, _⟩, estimate, before, base⟩ := allowed
    obtain ⟨exact, covers⟩ := Expr.fits (input := input) (env := step.loops) (isError := isError) hold within estimate
    replace before := Polynomial.le_of_within most before
    replace base := base.imp_right (Polynomial.le_of_within most)
    refine ⟨exact, ?_⟩
    have found : budgets.of.lookup (step.writes input).1 = _ := found
    have charge : budgets.charge m.toArithmetic step.store = if accumulates then additions else [] := by
      rw [Budgets.charge, estimate]; cases accumulates <;> rfl
    change Estimate.Covers _ _ (had _ _ _ _ _ (step.writes input)) _ at covers
    cases accumulates <;>
      simp [Estimate.Covers, had, charged, charge, found] at covers base before ⊢ <;> omega
  · simpa [had, charged, Ne.symm ‹_›] using hold.fits place

theorem rounds {kernel : Kernel} {counts buffer roundings} (budgets : Budgets)
    (checked : budgets.check arithmetic kernel counts buffer roundings = true) :
    kernel.Rounds arithmetic counts buffer roundings := by
  rintro input most all bounded m rfl unit tiny isError position expected
  simp only [check, Bool.and_eq_true, List.all_eq_true, Option.any_eq_true] at checked
  obtain ⟨⟨⟨lawful, allowed⟩, enough⟩, budget, found, few⟩ := checked
  have within {steps} (part : List.Sublist steps all) (place : Place) (budget)
      (found : budgets.of.lookup place.1 = some budget) :
      budgets.had m.toArithmetic input most steps place ≤ budget.additions.eval most := by
    obtain ⟨_, charges, enough⟩ := enough (place.1, budget) (by grind [List.lookup_eq_some_iff])
    have := charged_le bounded charges (by grind [allow]) part fun _ member => (Stmt.of_step (part.subset member)).1
    have := Polynomial.le_of_within most enough
    simp [had, found] at this ⊢; omega
  have holds (later done : List Step) (whole : done ++ later = all) (state : State Formula)
      (hold : budgets.Hold m most (budgets.had m.toArithmetic input most done) state.memory) :
      budgets.Hold m most (budgets.had m.toArithmetic input most all)
        (run input (formulas isError) state later).memory := by
    induction later generalizing done state with
    | nil => rw [← whole, List.append_nil]; exact hold
    | cons step _ ih =>
      have member : step ∈ all := by simp [← whole]
      exact ih (done ++ [step]) (by simpa using whole) _
        (hold.step (within (by simp [← whole])) (allowed _ (Stmt.of_step member).1))
  have hold := holds all [] rfl (kernel.start (formulas isError) .argument) <| by
    constructor <;> intros <;> simp only [Kernel.start] <;> split <;>
      simp [formulas, Formula.Fits, Formula.fixed, Formula.exact, Formula.roundings, Estimate.Covers, Roundings.total]
  obtain ⟨exact, _, covers⟩ : expected.Fits .. := hold.fits (buffer, position) _ found
  obtain ⟨⟨value, magnitude⟩, exact⟩ := Option.isSome_iff_exists.1 exact
  refine ⟨_, _, exact, fun other result same gives => ?_⟩
  obtain ⟨same, count⟩ := Formula.bound_eq.1 (same.same_bound lawful).2
  refine ((other.near unit tiny (same.trans exact) gives).weaken (pow_le_pow (by grind) ?_) Rat.le_refl).error
  have := within (.refl _) (buffer, position) _ found
  have := Polynomial.le_of_within most few
  simp [count (by simp [exact])] at covers this ⊢; omega

end Budgets

end Sureloop
