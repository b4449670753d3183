import Sureloop.Arithmetic.Formulas

/-! # What a refutation may use of the terms that are not linear -/
namespace Sureloop

def Index.meaning (term : Index) : Cond :=
  match term with
  | .div a (.const (Int.ofNat (k + 1))) =>
    let whole := Index.mul (.const (Int.ofNat (k + 1))) term
    .and (.le whole a) (.le a (.add whole (.const (Int.ofNat k))))
  | .div _ (.const _) => .always
  | .div a b => .eq a (.add (.mul term b) (.mod a b))
  | .mod a (.const k) => .eq term (.sub a (.mul (.const k) (.div a (.const k))))
  | .mod a b =>
    .or (.le b (.const 0)) <| .and (.and (.le (.const 0) term) (.lt term b)) <|
      .any [.eq term a, .eq term (.sub a b), .eq term (.add a b), .le (.add b b) a,
        .lt (.add a b) (.const 0)]
  | .mul a b =>
    .and (.eq term (.mul b a)) <| .or (.lt b (.const 0)) <|
      .or (.and (.le (.const 1) a) (.le b term)) <|
        .or (.and (.eq a (.const 0)) (.eq term (.const 0)))
          (.and (.lt a (.const 0)) (.le (.add term b) (.const 0)))
  | .min a b => .and (.and (.le term a) (.le term b)) (.or (.le a term) (.le b term))
  | .max a b => .and (.and (.le a term) (.le b term)) (.or (.le term a) (.le term b))
  | .pick x y a b => .or (.and (.le x y) (.eq term a)) (.and (.lt y x) (.eq term b))
  | _ => .always

private theorem near_zero (a b : Int) (positive : 0 < b) : (0 ≤ a % b ∧ a % b < b) ∧
    (a % b = a ∨ a % b = a - b ∨ a % b = a + b ∨ b + b ≤ a ∨ a + b < 0) := by
  have same := @Int.emod_eq_of_lt a b
  have below := @Int.emod_eq_of_lt (a - b) b
  have above := @Int.emod_eq_of_lt (a + b) b
  rw [Int.sub_emod_right] at below
  rw [Int.add_emod_right] at above
  exact ⟨⟨Int.emod_nonneg _ (by omega), Int.emod_lt_of_pos _ positive⟩, by omega⟩

theorem Index.meaning_holds (input env) (term : Index) : term.meaning.holds input env := by
  unfold meaning; split
  · rename_i a k
    have positive : (0 : Int) < Int.ofNat (k + 1) := by simp
    have := @Int.mul_ediv_self_le (a.eval input env) _ (Int.ne_of_gt positive)
    have := @Int.lt_mul_ediv_self_add (a.eval input env) _ positive
    simp only [Cond.holds_and, Cond.holds_le]
    simp only [eval, Int.fdiv_eq_ediv_of_nonneg _ (Int.le_of_lt positive)]
    simp only [Int.ofNat_eq_natCast] at *; omega
  · rfl
  · simp [eval, Int.fmod_def, Int.mul_comm]; omega
  · simp [eval, Int.fmod_def]
  · rename_i a b _
    by_cases positive : 0 < b.eval input env
    · have := near_zero (a.eval input env) _ positive
      simp [eval, Int.fmod_eq_emod_of_nonneg _ (Int.le_of_lt positive), this]
    · simp [eval]; omega
  · rename_i a b
    have := @Int.mul_le_mul_of_nonneg_right 1 (a.eval input env) (b.eval input env)
    have := @Int.mul_le_mul_of_nonneg_right (a.eval input env) (-1) (b.eval input env)
    simp [eval]; grind
  all_goals simp [eval] <;> omega

/-- Equal operands give equal results. -/
def Index.congruence (left right : Index) : Cond :=
  let rule (a b c d : Index) := Cond.or (Cond.equal [a, b] [c, d]).not (.eq left right)
  match left, right with
  | .mul a b, .mul c d | .div a b, .div c d | .mod a b, .mod c d => rule a b c d
  | .entry s a b, .entry t c d => if s = t then rule a b c d else .always
  | _, _ => .always

theorem Index.congruence_holds (input env) (left right : Index) :
    (left.congruence right).holds input env := by
  simp only [congruence]; split <;> (try split) <;> simp [eval] <;> grind

/-- Rows `a` and `b` of a flat array start at least a row's length apart. -/
def Index.scaling (a b length same : Index) : Cond :=
  let (first, second) := (Index.mul a length, Index.mul b same)
  .or (Cond.eq length same).not <|
  .any [.le (.add b (.const 1)) a, .lt length (.const 0), .and (.eq a b) (.eq first second),
    .and (.eq (.add a (.const 1)) b) (.eq (.add first length) second),
    .and (.le (.add a (.const 2)) b) (.le (.add first (.add length length)) second)]

theorem Index.scaling_holds (input env) (a b length same : Index) :
    (a.scaling b length same).holds input env := by
  by_cases equal : length.eval input env = same.eval input env
  case neg => simp [scaling, equal]
  have := @Int.mul_le_mul_of_nonneg_right (a.eval input env + 2) (b.eval input env)
    (length.eval input env)
  simp [scaling, eval, ← equal]
  by_cases next : a.eval input env + 1 = b.eval input env <;> grind

inductive Fact where
  | meaning (term : Index)
  | congruence (left right : Index)
  | scaling (a b length same : Index)
  | assumption (number : Nat) (values : List Index)

def Fact.cond (assumes : List Cond) : Fact → Cond
  | .meaning term => term.meaning
  | .congruence left right => left.congruence right
  | .scaling a b length same => a.scaling b length same
  | .assumption number values => (assumes.getD number .always).subst values

theorem Fact.holds {assumes : List Cond} {input : Input}
    (admitted : ∀ assumption ∈ assumes, ∀ env, assumption.holds input env) (env) (fact : Fact) :
    (fact.cond assumes).holds input env := by
  cases fact with
  | meaning => exact Index.meaning_holds ..
  | congruence => exact Index.congruence_holds ..
  | scaling => exact Index.scaling_holds ..
  | assumption number =>
    simp only [cond, Cond.holds_subst, List.getD_eq_getElem?_getD]
    cases found : assumes[number]? with
    | none => rfl
    | some assumption => exact admitted _ (List.mem_of_getElem? found) _

end Sureloop
