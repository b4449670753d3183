import Sureloop.Semantics

/-! # Polynomials are compared term by term, with a coefficient spelt as repeats -/
namespace Sureloop.Polynomial

variable {values : Nat → Nat}

def one : Polynomial := [[]]

def times (a b : Polynomial) : Polynomial := a.flatMap fun term => b.map (term ++ ·)

/-- Each term as often as either has it. -/
def union : Polynomial → Polynomial → Polynomial
  | [], b => b
  | term :: a, b => term :: union a (b.erase term)

def within : Polynomial → Polynomial → Bool
  | [], _ => true
  | term :: a, b => term ∈ b && within a (b.erase term)

@[simp] theorem eval_nil : eval values [] = 0 := rfl

@[simp] theorem eval_one : one.eval values = 1 := rfl

@[simp] theorem eval_cons (term a) : eval values (term :: a) = (term.map values).prod + eval values a := rfl

@[simp] theorem eval_append (a b : Polynomial) : eval values (a ++ b) = a.eval values + b.eval values := by
  simp [eval]

@[simp] theorem eval_times (a b : Polynomial) : (a.times b).eval values = a.eval values * b.eval values := by
  have row (term : List Nat) : eval values (b.map (term ++ ·)) = (term.map values).prod * b.eval values := by
    induction b <;> simp [*, Nat.mul_add]
  induction a <;> simp_all [times, Nat.add_mul]

theorem eval_erase {term} {b : Polynomial} (member : term ∈ b) :
    b.eval values = (term.map values).prod + eval values (b.erase term) :=
  ((List.perm_cons_erase member).map _).sum_nat

theorem le_union (values) (a b : Polynomial) :
    a.eval values ≤ (a.union b).eval values ∧ b.eval values ≤ (a.union b).eval values := by
  fun_induction union a b with
  | case1 => simp
  | case2 term a b ih =>
    simp only [eval_cons]
    by_cases member : term ∈ b
    · rw [eval_erase member]; omega
    · rw [List.erase_of_not_mem member] at *; omega

theorem le_of_within (values) {a b : Polynomial} (h : a.within b) : a.eval values ≤ b.eval values := by
  fun_induction within a b with
  | case1 => simp
  | case2 term a b ih =>
    simp only [Bool.and_eq_true, decide_eq_true_eq] at h
    simpa [eval_erase h.1] using ih h.2

end Sureloop.Polynomial
