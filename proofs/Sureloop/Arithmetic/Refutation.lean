import Sureloop.Arithmetic.Facts
import Sureloop.Arithmetic.Rows

/-! # A checker for proofs that a condition cannot hold. The search for them is not trusted. -/
namespace Sureloop

/-- The way down to one part of a conjunction. -/
inductive Path where
  | here | left (rest : Path) | right (rest : Path)

/-- A sum of multiples of known inequalities. -/
inductive Combination where
  | nil | add (times : Nat) (path : Path) (rest : Combination)

/-- Each step sees a condition in focus, and what else is known. Paths start from both. -/
inductive Refutation where
  /-- The focus is `never`. -/
  | absurd
  /-- The sum says that a negative number is not negative. -/
  | sum (atoms : List Index) (terms : Combination)
  /-- The focus is a disjunction. -/
  | cases (left right : Refutation)
  | focus (path : Path) (next : Refutation)
  | recall (fact : Fact) (next : Refutation)
  /-- An integer is negative or it is not. This is what goes beyond the rationals. -/
  | split (value : Index) (negative otherwise : Refutation)

noncomputable def Path.follow (path : Path) : Cond → Cond :=
  path.rec (fun cond => cond)
    (fun _ rest cond => cond.casesOn .always .always (fun _ _ => .always) (fun a _ => rest a)
      fun _ _ => .always)
    (fun _ rest cond => cond.casesOn .always .always (fun _ _ => .always) (fun _ b => rest b)
      fun _ _ => .always)

noncomputable def Combination.row (atoms : List Index) (known : Cond) (sum : Combination) : Row :=
  sum.rec ⟨0, 0, 0⟩ fun times path _ rest =>
    (path.follow known).casesOn rest rest
      (fun a b => (((b.row atoms).sub (a.row atoms)).times times).add rest)
      (fun _ _ => rest) fun _ _ => rest

noncomputable def Refutation.check (assumes : List Cond) (proof : Refutation) :
    (focus known : Cond) → Bool :=
  proof.rec
    (fun focus _ => focus.casesOn false true (fun _ _ => false) (fun _ _ => false) fun _ _ => false)
    (fun atoms terms focus known => (terms.row atoms (.and focus known)).isNegative)
    (fun _ _ left right focus known => focus.casesOn false false (fun _ _ => false)
      (fun _ _ => false) fun a b => (left a known).rec false (right b known))
    (fun path _ next focus known => next (path.follow (.and focus known)) (.and focus known))
    (fun fact _ next focus known => next (fact.cond assumes) (.and focus known))
    fun value _ _ negative otherwise focus known =>
      (negative (.le value (.const (.negSucc 0))) (.and focus known)).rec false
        (otherwise (.le (.const (.ofNat 0)) value) (.and focus known))

variable {input : Input} {env : List Int}

theorem Path.follow_holds (path : Path) {cond : Cond} (holds : cond.holds input env) :
    (path.follow cond).holds input env := by
  induction path generalizing cond with
  | here => exact holds
  | left _ ih => cases cond with
    | and => exact ih (Bool.and_eq_true_iff.1 holds).1
    | _ => rfl
  | right _ ih => cases cond with
    | and => exact ih (Bool.and_eq_true_iff.1 holds).2
    | _ => rfl

theorem Combination.nonnegative (atoms : List Index) {known : Cond} (holds : known.holds input env)
    (sum : Combination) :
    ∃ value, 0 ≤ value ∧ (sum.row atoms known).Means (unknowns input env atoms) value := by
  induction sum with
  | nil => exact ⟨0, Int.le_refl 0, Row.means_zero⟩
  | add times path rest ih =>
    have part := path.follow_holds holds
    simp only [row] at ih ⊢
    generalize path.follow known = cond at part
    cases cond with
    | le a b =>
      obtain ⟨value, nonnegative, means⟩ := ih
      have gap := (b.means_row input env atoms).sub (a.means_row input env atoms)
      refine ⟨_, ?_, (gap.times times).add means⟩
      exact Int.add_nonneg (Int.mul_nonneg (by omega) (by simpa using part)) nonnegative
    | _ => exact ih

private theorem both {a b : Bool} : (a.rec false b : Bool) = true → a ∧ b := by cases a <;> simp

theorem Refutation.refutes {assumes : List Cond}
    (admitted : ∀ assumption ∈ assumes, ∀ env, assumption.holds input env) (proof : Refutation)
    {focus known : Cond} (checked : proof.check assumes focus known)
    (first : focus.holds input env) (second : known.holds input env) : False := by
  induction proof generalizing focus known with
    have whole : (focus.and known).holds input env := by simp [first, second]
  | absurd => cases focus <;> contradiction
  | sum atoms terms =>
    obtain ⟨_, _, means⟩ := terms.nonnegative atoms whole
    have := means.negative rfl checked; omega
  | cases _ _ left right => cases focus with
    | or a b =>
      exact (Bool.or_eq_true_iff.1 first).elim (left (both checked).1 · second)
        (right (both checked).2 · second)
    | _ => contradiction
  | focus path _ next => exact next checked (path.follow_holds whole) whole
  | recall fact _ next => exact next checked (fact.holds admitted env) whole
  | split value _ _ negative otherwise =>
    by_cases sign : value.eval input env < 0
    · exact negative (both checked).1 (decide_eq_true (by simp only [Index.eval]; omega)) whole
    · exact otherwise (both checked).2 (decide_eq_true (Int.not_lt.1 sign)) whole

/-- No admitted input satisfies the condition, whatever its variables are. -/
def Refuted (assumes : List Cond) (cond : Cond) : Prop :=
  ∀ input, (∀ assumption ∈ assumes, ∀ env, assumption.holds input env) → cond.Impossible input

theorem Refuted.of_check (assumes : List Cond) (cond : Cond) (proof : Refutation)
    (checked : proof.check assumes cond .always = true) : Refuted assumes cond :=
  fun _ admitted _ holds => proof.refutes admitted checked holds rfl

end Sureloop
