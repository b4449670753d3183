import Sureloop.Rounding.Errors

/-!
# The error of a formula, in any order

A term of a sum passes through at most all of the sum's additions. So the count of roundings has
two parts: those additions, and the most that any one term has had. No rearrangement changes either.
-/
namespace Sureloop

variable {m : Machine}

structure Roundings where
  additions : Nat
  before : Nat

def Roundings.total (r : Roundings) : Nat := r.additions + r.before

def Formula.roundings (m : Machine) : Formula → Roundings
  | .unary name a => match m.meaning name with
    | .neg | .abs | .widen => a.roundings m
    | .narrow => ⟨0, (a.roundings m).total + 1⟩
    | _ => ⟨0, 0⟩
  | .binary name a b =>
    let (x, y) := (a.roundings m, b.roundings m)
    match m.meaning name with
    | .add | .sub => ⟨x.additions + y.additions + 1, max x.before y.before⟩
    | .mul => ⟨0, x.total + y.total + 1⟩
    | .div => ⟨0, x.total + 1⟩
    | .max | .min => ⟨0, max x.total y.total⟩
    | _ => ⟨0, 0⟩
  | .choose test a b => match test.fixed m with
    | some t => if t ≠ 0 then a.roundings m else b.roundings m
    | none => ⟨0, 0⟩
  | _ => ⟨0, 0⟩

private theorem near_fixed {value : Option Rat} {r exact magnitude : Rat}
    (found : value.map (fun x => (x, x.abs)) = some (exact, magnitude)) (gives : ∀ x ∈ value, r = x) :
    Near ((1 + m.unit) ^ (Roundings.mk 0 0).total) r exact magnitude := by
  obtain ⟨x, rfl, ⟨⟩⟩ := Option.map_eq_some_iff.1 found
  simpa [Roundings.total, gives _ rfl] using Near.exactly _

theorem Formula.near (unit : 0 ≤ m.unit) (tiny : 0 ≤ m.tiny) (f : Formula) {r exact magnitude : Rat}
    (found : f.exact m = some (exact, magnitude)) (gives : f.MayGive m r) :
    Near ((1 + m.unit) ^ (f.roundings m).total) r exact magnitude := by
  have grows : 1 ≤ 1 + m.unit := by grind
  have more {j x a s} (near : Near ((1 + m.unit) ^ j) x a s) (k) (fewer : j ≤ k) :=
    near.weaken (pow_le_pow grows fewer) Rat.le_refl
  have round {j x a s c r} (near : Near ((1 + m.unit) ^ j) x a s) (slack : 0 ≤ c)
      (rounds : m.Rounds x c r) (k) (fewer : j + 1 ≤ k) : Near ((1 + m.unit) ^ k) r a (s + c) :=
    more (by rw [Rat.pow_succ]; exact near.round unit slack rounds) k fewer
  induction f generalizing r exact magnitude with
  | unary name a ih =>
    cases meaning : m.meaning name <;> simp only [Formula.exact, MayGive, roundings, meaning] at *
    case neg | abs =>
      obtain ⟨_, own, ⟨⟩⟩ := Option.map_eq_some_iff.1 found
      obtain ⟨_, gives, rfl⟩ := gives
      first | exact (ih own gives).neg | exact (ih own gives).abs
    case widen => exact ih found gives
    case narrow =>
      obtain ⟨_, own, ⟨⟩⟩ := Option.map_eq_some_iff.1 found
      obtain ⟨_, gives, rounds⟩ := gives
      exact round (ih own gives) tiny rounds _ (by simp [Roundings.total])
    all_goals exact near_fixed found gives
  | binary name a b left right =>
    cases meaning : m.meaning name <;> simp only [Formula.exact, MayGive, roundings, meaning] at *
    case neg | abs | widen | narrow | other => exact near_fixed found gives
    all_goals
      obtain ⟨⟨_, s⟩, first, found⟩ := Option.bind_eq_some_iff.1 found
      obtain ⟨other, second, ⟨⟩⟩ := Option.map_eq_some_iff.1 found
    case div =>
      obtain ⟨_, gives, rounds⟩ := gives _ second
      have near := (left first gives).mul (.exactly other⁻¹)
      rw [Rat.mul_one] at near
      exact round near tiny rounds _ (by simp [Roundings.total])
    all_goals
      obtain ⟨x, y, one, two, rule⟩ := gives
      replace one := left first one
      replace two := right second two
    case mul =>
      have near := one.mul two
      rw [← Lean.Grind.Semiring.pow_add] at near
      exact round near tiny rule _ (by simp [Roundings.total])
    all_goals
      replace one := more one _ (Nat.le_max_left _ (b.roundings m).total)
      replace two := more two _ (Nat.le_max_right (a.roundings m).total _)
    case add | sub =>
      try (rw [Rat.sub_eq_add_neg] at rule ⊢; replace two := two.neg)
      rw [← Rat.add_zero (s + _)]
      exact round (one.add two) Rat.le_refl rule _ (by simp only [Roundings.total]; omega)
    all_goals
      replace one := one.weaken (t := max s other.2) Rat.le_refl (by grind)
      replace two := two.weaken (t := max s other.2) Rat.le_refl (by grind)
      rw [rule, Roundings.total, Nat.zero_add]
      first | exact one.max two | exact one.min two
  | choose test a b _ left right =>
    simp only [Formula.exact, Option.bind_eq_some_iff] at found
    obtain ⟨t, fixed, found⟩ := found
    replace gives := gives t fixed
    simp only [roundings, fixed]
    split <;> simp only [*, if_true, if_false, ne_eq, not_false_eq_true] at found gives
    · exact left found gives
    · exact right found gives
  | _ => exact near_fixed (m := m) (value := some _) found gives

/-- Products are left out, since each may underflow, and then their order matters. -/
def Arithmetic.mayReorder (a : Arithmetic) (name : Nat) : Bool :=
  name ∈ a.loose ∧ a.meaning name ∈ [Meaning.add, .max, .min, .other]

/-- All that the bound rests on. -/
def Formula.bound (m : Machine) (f : Formula) : Option ((Rat × Rat) × Roundings) :=
  (f.exact m).map (·, f.roundings m)

theorem Formula.bound_eq {a b : Formula} : a.bound m = b.bound m ↔
    a.exact m = b.exact m ∧ ((b.exact m).isSome → a.roundings m = b.roundings m) := by
  unfold bound; cases a.exact m <;> cases b.exact m <;> simp

theorem Rearranges.same_bound {reorders : List Nat} (lawful : ∀ name ∈ reorders, m.mayReorder name)
    {a b : Formula} (same : Rearranges reorders a b) :
    a.fixed m = b.fixed m ∧ a.bound m = b.bound m := by
  simp only [Arithmetic.mayReorder, List.mem_cons, List.not_mem_nil, or_false, decide_eq_true_eq] at lawful
  induction same with
  | refl => simp
  | symm _ ih => simp [ih]
  | trans _ _ first second => simp [first, second]
  | @unary name _ b _ ih =>
    obtain ⟨fixed, exact, roundings⟩ := ih.imp_right Formula.bound_eq.1
    simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, fixed, exact, true_and]
    cases own : b.exact m <;> cases m.meaning name <;> simp_all
  | @binary name _ _ c d _ _ left right =>
    obtain ⟨f, e, r⟩ := left.imp_right Formula.bound_eq.1
    obtain ⟨g, h, s⟩ := right.imp_right Formula.bound_eq.1
    clear left right lawful
    simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, f, e, g, h, true_and]
    cases one : c.exact m <;> cases two : d.exact m <;> cases m.meaning name <;> simp_all
  | @choose _ t _ _ _ _ _ _ _ test left right =>
    simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, test.1] at *
    cases t.fixed m with
    | none => simp
    | some t => by_cases t = 0 <;> simp_all
  | comm a b member =>
    obtain ⟨loose, meaning | meaning | meaning | meaning⟩ := lawful _ member <;>
      simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, loose, meaning] <;>
      cases a.exact m <;> cases b.exact m <;> simp <;> grind
  | assoc a b c member =>
    obtain ⟨loose, meaning | meaning | meaning | meaning⟩ := lawful _ member <;>
      simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, loose, meaning] <;>
      cases a.exact m <;> cases b.exact m <;> cases c.exact m <;> simp [Roundings.total] <;> grind
  | distribute t a b c member =>
    obtain ⟨loose, meaning | meaning | meaning | meaning⟩ := lawful _ member <;>
      simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings, loose, meaning] <;>
      cases t.fixed m <;> simp <;> split <;> simp
  | interchange s t =>
    simp only [Formula.bound, Formula.fixed, Formula.exact, Formula.roundings]
    cases s.fixed m <;> cases t.fixed m <;> simp <;> grind

end Sureloop
