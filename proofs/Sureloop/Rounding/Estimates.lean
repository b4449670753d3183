import Sureloop.Conflicts
import Sureloop.Rounding.Orders
import Sureloop.Rounding.Polynomials

/-! # The roundings of one store's value, from those of the buffers that it reads -/
namespace Sureloop

variable {m : Machine} {most : Nat → Nat} {input : Input} {env : List Int} {isError : Formula → Bool}

/-- If it `accumulates`, the additions come on top of those that the store's target has had. -/
structure Estimate where
  accumulates : Bool
  additions : Polynomial
  before : Polynomial

namespace Estimate

def Covers (e : Estimate) (most : Nat → Nat) (had : Nat) (r : Roundings) : Prop :=
  let additions := e.additions.eval most + if e.accumulates then had else 0
  r.additions ≤ additions ∧ r.total ≤ additions + e.before.eval most

def total (e : Estimate) : Polynomial := e.additions ++ e.before

/-- For a value that is no longer a sum, after `more` roundings. -/
def asTerm (e : Estimate) (more : Polynomial) : Estimate :=
  if e.accumulates then ⟨true, e.additions ++ more, e.before⟩ else ⟨false, [], e.total ++ more⟩

def either (a b : Estimate) : Estimate :=
  ⟨a.accumulates || b.accumulates, a.additions.union b.additions, a.before.union b.before⟩

def combine (a b : Estimate) : Meaning → Option Estimate
  | .max | .min => (a.asTerm []).either (b.asTerm [])
  | .mul => if b.accumulates then if a.accumulates then none else b.asTerm (a.total ++ .one)
    else a.asTerm (b.total ++ .one)
  | _ => if a.accumulates && b.accumulates then none else
    some ⟨a.accumulates || b.accumulates, a.additions ++ b.additions ++ .one, a.before.union b.before⟩

variable {a b e : Estimate} {had : Nat} {x y : Roundings}

theorem Covers.asTerm (covers : e.Covers most had x) {more : Polynomial} {k : Nat}
    (few : k ≤ x.total + more.eval most) : (e.asTerm more).Covers most had ⟨0, k⟩ := by
  cases own : e.accumulates <;> simp [Covers, Estimate.asTerm, total, Roundings.total, own] at * <;> omega

theorem Covers.either (covers : a.Covers most had x ∨ b.Covers most had x) :
    (a.either b).Covers most had x := by
  have := Polynomial.le_union most a.additions b.additions
  have := Polynomial.le_union most a.before b.before
  cases one : a.accumulates <;> cases two : b.accumulates <;>
    simp [Covers, Estimate.either, one, two] at * <;> omega

theorem Covers.total_le (covers : e.Covers most had x) (plain : e.accumulates = false) :
    x.total ≤ e.total.eval most := by
  simpa [plain, total] using covers.2

end Estimate

/-- For each cell of a buffer, at all times. It has at most `base` additions from elsewhere. -/
structure Budget where
  base : Polynomial
  additions : Polynomial
  before : Polynomial

/-- Hints: the buffers whose values no order can change, and those that have a bound. -/
structure Budgets where
  fixed : List Nat
  of : List (Nat × Budget)

def Expr.isFixed (loose fixed : List Nat) : Expr → Bool
  | .index _ | .literal _ => true
  | .load cell => cell.buffer.id ∈ fixed
  | .unary _ a => a.isFixed loose fixed
  | .binary name a b => name ∉ loose && a.isFixed loose fixed && b.isFixed loose fixed
  | .choose test a b => test.isFixed loose fixed && a.isFixed loose fixed && b.isFixed loose fixed

theorem Expr.fixed_isSome {fixed : List Nat} {memory : Place → Formula} {e : Expr}
    (known : ∀ place : Place, place.1 ∈ fixed → ((memory place).fixed m).isSome)
    (plain : e.isFixed m.loose fixed) : ((e.eval input (formulas isError) env memory).fixed m).isSome := by
  induction e with simp only [isFixed, Bool.and_eq_true, decide_eq_true_eq] at plain
  | index | literal => rfl
  | load => exact known _ plain
  | unary _ _ ih => exact Option.isSome_map.trans (ih plain)
  | binary name a b left right =>
    obtain ⟨_, one⟩ := Option.isSome_iff_exists.1 (left plain.1.2)
    obtain ⟨_, two⟩ := Option.isSome_iff_exists.1 (right plain.2)
    show (Formula.fixed m (.binary ..)).isSome
    simp [Formula.fixed, plain.1.1, one, two]
  | choose _ _ _ test left right =>
    obtain ⟨_, own⟩ := Option.isSome_iff_exists.1 (test plain.1.1)
    show (Formula.fixed m (.choose ..)).isSome
    simp only [Formula.fixed, own, Option.bind_some]
    split <;> simp [left plain.1.2, right plain.2]

def Expr.estimate (arithmetic : Arithmetic) (budgets : Budgets) (target : Cell) (e : Expr) : Option Estimate :=
  let isFixed := Expr.isFixed arithmetic.loose budgets.fixed
  let given := if isFixed e then some ⟨false, [], []⟩ else none
  match e with
  | .index _ | .literal _ => given
  | .load cell => (budgets.of.lookup cell.buffer.id).map fun budget =>
    if cell.same target then ⟨true, [], budget.before⟩ else ⟨false, budget.additions, budget.before⟩
  | .unary name a => match arithmetic.meaning name with
    | .neg | .abs | .widen => a.estimate arithmetic budgets target
    | .narrow => (a.estimate arithmetic budgets target).map (·.asTerm .one)
    | _ => given
  | .binary name a b => match arithmetic.meaning name with
    | .add | .sub | .mul | .max | .min => (a.estimate arithmetic budgets target).bind fun x =>
      (b.estimate arithmetic budgets target).bind fun y => x.combine y (arithmetic.meaning name)
    | .div => if isFixed b then (a.estimate arithmetic budgets target).map (·.asTerm .one) else none
    | _ => given
  | .choose test a b => if isFixed test then
    (a.estimate arithmetic budgets target).bind fun x => (b.estimate arithmetic budgets target).map x.either
    else none

def Formula.Fits (f : Formula) (m : Machine) (most : Nat → Nat) (had : Nat) (e : Estimate) : Prop :=
  (f.exact m).isSome ∧ e.Covers most had (f.roundings m)

/-- `had` bounds the additions that each place has had so far. -/
structure Budgets.Hold (budgets : Budgets) (m : Machine) (most : Nat → Nat) (had : Place → Nat)
    (memory : Place → Formula) : Prop where
  fixed (place : Place) : place.1 ∈ budgets.fixed → ((memory place).fixed m).isSome
  fits (place : Place) (budget) : budgets.of.lookup place.1 = some budget →
    (memory place).Fits m most (had place) ⟨true, [], budget.before⟩

theorem Expr.fits {budgets : Budgets} {had memory} (hold : budgets.Hold m most had memory)
    (within : ∀ (place : Place) budget, budgets.of.lookup place.1 = some budget →
      had place ≤ budget.additions.eval most)
    {target : Cell} {e : Expr} {estimate} (found : e.estimate m.toArithmetic budgets target = some estimate) :
    (e.eval input (formulas isError) env memory).Fits m most (had (target.place input env)) estimate := by
  have isFixed (e : Expr) := e.fixed_isSome (input := input) (env := env) (isError := isError) hold.fixed
  have zero (e : Estimate) (had) : e.Covers most had ⟨0, 0⟩ := by simp [Estimate.Covers, Roundings.total]
  induction e generalizing estimate with simp only [Expr.estimate] at found
  | index | literal => exact ⟨rfl, zero ..⟩
  | load cell =>
    obtain ⟨budget, listed, rfl⟩ := Option.map_eq_some_iff.1 found
    have fits := hold.fits (cell.place input env) _ listed
    split
    · rwa [← Cell.place_of_same ‹_›]
    · have := within (cell.place input env) _ listed
      refine ⟨fits.1, ?_⟩
      have := fits.2
      simp [Estimate.Covers, eval] at this ⊢; omega
  | unary name a ih =>
    have own := isFixed (.unary name a)
    change _ → (Formula.fixed m (.unary ..)).isSome at own
    show Formula.Fits (.unary ..) ..
    cases meaning : m.meaning name <;>
      simp only [meaning, Formula.Fits, Formula.exact, Formula.roundings, Option.isSome_map] at found ⊢
    case neg | abs | widen => exact ih found
    case narrow =>
      obtain ⟨_, inner, rfl⟩ := Option.map_eq_some_iff.1 found
      exact ⟨(ih inner).1, (ih inner).2.asTerm (by simp)⟩
    all_goals exact ⟨own (Option.ite_none_right_eq_some.1 found).1, zero ..⟩
  | binary name a b left right =>
    have own := isFixed (.binary name a b)
    change _ → (Formula.fixed m (.binary ..)).isSome at own
    show Formula.Fits (.binary ..) ..
    cases meaning : m.meaning name <;>
      simp only [meaning, Formula.Fits, Formula.exact, Formula.roundings, Option.isSome_map] at found ⊢
    case neg | abs | widen | narrow | other =>
      exact ⟨own (Option.ite_none_right_eq_some.1 found).1, zero ..⟩
    case div =>
      obtain ⟨plain, found⟩ := Option.ite_none_right_eq_some.1 found
      obtain ⟨_, inner, rfl⟩ := Option.map_eq_some_iff.1 found
      obtain ⟨_, one⟩ := Option.isSome_iff_exists.1 (left inner).1
      exact ⟨by simp [one, isFixed b plain], (left inner).2.asTerm (by simp)⟩
    all_goals
      simp only [Option.bind_eq_some_iff, Estimate.combine] at found
      obtain ⟨x, first, y, second, found⟩ := found
      obtain ⟨exists_, one⟩ := left first
      obtain ⟨_, same⟩ := Option.isSome_iff_exists.1 exists_
      have two := (right second).2
      refine ⟨by simp [same, (right second).1], ?_⟩
      clear left right own isFixed same exists_ first second
      generalize Formula.roundings m (a.eval ..) = r at *
      generalize Formula.roundings m (b.eval ..) = s at *
    case max | min =>
      cases found
      refine .either ((Nat.le_total s.total r.total).imp (fun _ => one.asTerm ?_) fun _ => two.asTerm ?_) <;> omega
    case mul =>
      cases p : x.accumulates <;> cases q : y.accumulates <;> simp [p, q] at found <;> subst found
      case false.true => exact two.asTerm (by have := one.total_le p; simp; omega)
      all_goals exact one.asTerm (by have := two.total_le q; simp; omega)
    all_goals
      have := Polynomial.le_union most x.before y.before
      cases p : x.accumulates <;> cases q : y.accumulates <;> simp [p, q] at found <;> subst found <;>
        simp [Estimate.Covers, Roundings.total, p, q] at one two ⊢ <;> omega
  | choose test a b _ left right =>
    simp only [Option.ite_none_right_eq_some, Option.bind_eq_some_iff, Option.map_eq_some_iff] at found
    obtain ⟨plain, _, one, _, two, rfl⟩ := found
    obtain ⟨_, own⟩ := Option.isSome_iff_exists.1 (isFixed test plain)
    show Formula.Fits (.choose ..) ..
    simp only [Formula.Fits, Formula.exact, Formula.roundings, own, Option.bind_some]
    split
    · exact ⟨(left one).1, .either (.inl (left one).2)⟩
    · exact ⟨(right two).1, .either (.inr (right two).2)⟩

end Sureloop
