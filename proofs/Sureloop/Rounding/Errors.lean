import Sureloop.Semantics

/-! # How an error passes through one operation, and through its rounding -/
namespace Sureloop

variable {g h x y r a b s t c : Rat}

/-- `x` approximates `exact`. Its error is at most `growth - 1` times the magnitude. -/
structure Near (growth x exact magnitude : Rat) : Prop where
  grows : 1 ≤ growth
  size : exact.abs ≤ magnitude
  error : (x - exact).abs ≤ (growth - 1) * magnitude

theorem abs_mul_le (first : a.abs ≤ s) (second : b.abs ≤ t) : (a * b).abs ≤ s * t := by
  have := Rat.mul_nonneg (a := s - a) (b := t - b) (by grind [Rat.abs]) (by grind [Rat.abs])
  have := Rat.mul_nonneg (a := s - a) (b := t + b) (by grind [Rat.abs]) (by grind [Rat.abs])
  have := Rat.mul_nonneg (a := s + a) (b := t - b) (by grind [Rat.abs]) (by grind [Rat.abs])
  have := Rat.mul_nonneg (a := s + a) (b := t + b) (by grind [Rat.abs]) (by grind [Rat.abs])
  clear first second
  grind [Rat.abs]

theorem one_le_mul (first : 1 ≤ g) (second : 1 ≤ h) : 1 ≤ g * h := by
  have := Rat.mul_nonneg (a := g - 1) (b := h - 1) (by grind) (by grind)
  grind

theorem one_le_pow (grows : 1 ≤ g) (k : Nat) : 1 ≤ g ^ k := by
  induction k with
  | zero => simp
  | succ _ ih => rw [Rat.pow_succ]; exact one_le_mul ih grows

theorem pow_le_pow (grows : 1 ≤ g) {j k : Nat} (fewer : j ≤ k) : g ^ j ≤ g ^ k := by
  induction fewer with
  | refl => exact Rat.le_refl
  | @step k _ ih =>
    have := one_le_pow grows k
    have := Rat.mul_nonneg (a := g ^ k) (b := g - 1) (by grind) (by grind)
    rw [Rat.pow_succ]; grind

namespace Near

theorem exactly (x : Rat) : Near 1 x x x.abs := ⟨Rat.le_refl, Rat.le_refl, by grind [Rat.abs]⟩

theorem nonneg (near : Near g x a s) : 0 ≤ s := Rat.le_trans Rat.abs_nonneg near.size

theorem weaken (near : Near g x a s) (more : g ≤ h) (larger : s ≤ t) : Near h x a t := by
  have := near.nonneg
  obtain ⟨_, _, _⟩ := near
  have := Rat.mul_nonneg (a := h - g) (b := s) (by grind) (by grind)
  have := Rat.mul_nonneg (a := h - 1) (b := t - s) (by grind) (by grind)
  constructor <;> grind

theorem neg (near : Near g x a s) : Near g (-x) (-a) s := by
  obtain ⟨_, _, _⟩ := near; constructor <;> grind [Rat.abs]

theorem abs (near : Near g x a s) : Near g x.abs a.abs s := by
  obtain ⟨_, _, _⟩ := near; constructor <;> grind [Rat.abs]

theorem add (first : Near g x a s) (second : Near g y b t) : Near g (x + y) (a + b) (s + t) := by
  obtain ⟨_, _, _⟩ := first; obtain ⟨_, _, _⟩ := second; constructor <;> grind [Rat.abs]

theorem max (first : Near g x a s) (second : Near g y b s) : Near g (max x y) (max a b) s := by
  obtain ⟨_, _, _⟩ := first; obtain ⟨_, _, _⟩ := second; constructor <;> grind [Rat.abs]

theorem min (first : Near g x a s) (second : Near g y b s) : Near g (min x y) (min a b) s := by
  obtain ⟨_, _, _⟩ := first; obtain ⟨_, _, _⟩ := second; constructor <;> grind [Rat.abs]

theorem bounded (near : Near g x a s) : x.abs ≤ g * s := by
  obtain ⟨_, _, _⟩ := near; grind [Rat.abs]

theorem mul (first : Near g x a s) (second : Near h y b t) : Near (g * h) (x * y) (a * b) (s * t) := by
  refine ⟨one_le_mul first.grows second.grows, abs_mul_le first.size second.size, ?_⟩
  have := abs_mul_le first.error second.bounded
  have := abs_mul_le first.size second.error
  clear first second
  grind [Rat.abs]

theorem round {m : Machine} (near : Near g x a s) (unit : 0 ≤ m.unit) (slack : 0 ≤ c)
    (rounds : m.Rounds x c r) : Near (g * (1 + m.unit)) r a (s + c) := by
  have bounded := near.bounded
  obtain ⟨grows, _, error⟩ := near
  refine ⟨one_le_mul grows (by grind), by grind, ?_⟩
  have := Rat.mul_le_mul_of_nonneg_left bounded unit
  have more := Rat.mul_nonneg (a := g - 1) (by grind) slack
  have := Rat.mul_nonneg more unit
  have : (r - a).abs ≤ (r - x).abs + (x - a).abs := by unfold Rat.abs; grind
  unfold Machine.Rounds at rounds
  grind

end Near

end Sureloop
