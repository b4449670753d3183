import Sureloop.Arithmetic.Formulas

/-!
# Linear forms as single numbers

Lean's kernel is slow on lists and fast on large numbers. So a form's coefficients are the digits of
one number, and adding forms is adding numbers. A bound on the digits shows that none has carried.
-/
namespace Sureloop

def base : Nat := 340282366920938463463374607431768211456

/-- The digits of `plus` less those of `minus`. Their magnitudes add up to at most `weight`. -/
structure Row where
  plus : Nat
  minus : Nat
  weight : Nat

/-- Coefficients, each with the number of its unknown. Unknown 0 is the constant 1. -/
abbrev Terms := List (Int × Nat)

def Terms.total (unknown : Nat → Int) : Terms → Int
  | [] => 0
  | (factor, slot) :: rest => factor * unknown slot + total unknown rest

def Terms.weight : Terms → Nat
  | [] => 0
  | (factor, _) :: rest => factor.natAbs + weight rest

def digits (slot : Nat) : Int := (base : Int) ^ slot

theorem Terms.split (terms : Terms) : ∃ (last : Int) (rest : Terms),
    last.natAbs + rest.weight ≤ terms.weight ∧ (∀ term ∈ rest, (term.1, term.2 + 1) ∈ terms) ∧
    ∀ unknown, terms.total unknown = last * unknown 0 + rest.total (unknown <| · + 1) := by
  induction terms with
  | nil => exact ⟨0, [], by simp [total, weight]⟩
  | cons term terms ih =>
    obtain ⟨last, rest, light, within, same⟩ := ih
    obtain ⟨factor, _ | slot⟩ := term
    · exact ⟨last + factor, rest, by grind [weight], by grind, by grind [total]⟩
    · exact ⟨last, (factor, slot) :: rest, by grind [weight], by grind, by grind [total]⟩

theorem Terms.total_shifted (terms : Terms) :
    terms.total (digits <| · + 1) = base * terms.total digits := by
  induction terms <;> grind [total, digits]

theorem Terms.vanishes_below (count : Nat) (terms : Terms) (short : ∀ term ∈ terms, term.2 < count)
    (light : terms.weight < base) (zero : terms.total digits = 0) (unknown : Nat → Int) :
    terms.total unknown = 0 := by
  induction count generalizing terms unknown with
  | zero => cases terms with
    | nil => rfl
    | cons term _ => exact absurd (short term (by simp)) (by omega)
  | succ count ih =>
    obtain ⟨last, rest, lighter, within, same⟩ := terms.split
    rw [same, total_shifted] at zero
    have : last = 0 ∧ rest.total digits = 0 := by
      simp only [digits, Int.pow_zero, base] at zero light; omega
    rw [same, this.1, ih rest (by grind) (by omega) this.2]; simp

theorem Terms.vanishes (terms : Terms) : terms.weight < base → terms.total digits = 0 →
    ∀ unknown, terms.total unknown = 0 := by
  have ⟨count, short⟩ : ∃ count, ∀ term ∈ terms, term.2 < count := by
    induction terms with
    | nil => simp
    | cons term _ ih => obtain ⟨count, _⟩ := ih; exact ⟨count + term.2 + 1, by grind⟩
  exact vanishes_below count terms short

namespace Row

def unit (slot : Nat) : Row := ⟨Nat.pow base slot, 0, 1⟩

/-- Too heavy to prove anything. -/
def unknown : Row := ⟨0, 0, base⟩

-- Bare recursors reduce in the kernel several times faster than pattern matching does.
noncomputable def add (a b : Row) : Row :=
  a.rec fun p m w => b.rec fun q n v => ⟨Nat.add p q, Nat.add m n, Nat.add w v⟩

noncomputable def sub (a b : Row) : Row :=
  a.rec fun p m w => b.rec fun q n v => ⟨Nat.add p n, Nat.add m q, Nat.add w v⟩

noncomputable def times (k : Nat) (a : Row) : Row :=
  a.rec fun p m w => ⟨Nat.mul k p, Nat.mul k m, Nat.mul k w⟩

noncomputable def scale (k : Int) (a : Row) : Row :=
  k.rec (fun k => a.times k) fun k => sub ⟨0, 0, 0⟩ (a.times k.succ)

noncomputable def isNegative (a : Row) : Bool :=
  a.rec fun p m w => (Nat.ble m p).rec (Nat.ble (Nat.add w (Nat.sub m p)).succ base) false

def Means (unknown : Nat → Int) (row : Row) (value : Int) : Prop :=
  row.weight < base → ∃ terms : Terms, terms.weight ≤ row.weight ∧
    terms.total digits = row.plus - row.minus ∧ terms.total unknown = value

variable {ν : Nat → Int} {a b : Row} {x y : Int}

theorem means_zero : Means ν ⟨0, 0, 0⟩ 0 := fun _ => ⟨[], by simp [Terms.weight, Terms.total]⟩

theorem means_unit (slot : Nat) : Means ν (unit slot) (ν slot) :=
  fun _ => ⟨[(1, slot)], by simp [Terms.weight, Terms.total, unit, digits]⟩

theorem means_unknown : Means ν unknown x := fun light => absurd light (Nat.lt_irrefl _)

private theorem combine (s t : Terms) (k : Int) : ∃ u : Terms,
    u.weight = s.weight + k.natAbs * t.weight ∧ ∀ ν, u.total ν = s.total ν + k * t.total ν := by
  induction t with
  | nil => exact ⟨s, by simp [Terms.weight, Terms.total]⟩
  | cons term t ih =>
    obtain ⟨u, _, _⟩ := ih
    exact ⟨(k * term.1, term.2) :: u, by grind [Terms.weight, Int.natAbs_mul],
      by grind [Terms.total]⟩

theorem Means.add (ha : Means ν a x) (hb : Means ν b y) : Means ν (a.add b) (x + y) := by
  cases a; cases b; simp only [Means, Row.add, Nat.add_eq] at *
  intro light
  obtain ⟨s, _⟩ := ha (by omega); obtain ⟨t, _⟩ := hb (by omega)
  obtain ⟨u, _⟩ := combine s t 1
  exact ⟨u, by grind⟩

theorem Means.sub (ha : Means ν a x) (hb : Means ν b y) : Means ν (a.sub b) (x - y) := by
  cases a; cases b; simp only [Means, Row.sub, Nat.add_eq] at *
  intro light
  obtain ⟨s, _⟩ := ha (by omega); obtain ⟨t, _⟩ := hb (by omega)
  obtain ⟨u, _⟩ := combine s t (-1)
  exact ⟨u, by grind⟩

theorem Means.times (k : Nat) (ha : Means ν a x) : Means ν (a.times k) (k * x) := by
  obtain ⟨p, m, w⟩ := a
  by_cases zero : k = 0
  · simpa [zero, Row.times] using means_zero
  simp only [Means, Row.times, Nat.mul_eq] at *
  intro light
  have := Nat.le_mul_of_pos_left w (Nat.pos_of_ne_zero zero)
  obtain ⟨t, bound, _⟩ := ha (by omega)
  obtain ⟨u, weight, _⟩ := combine [] t k
  exact ⟨u, by simpa [weight, Terms.weight] using Nat.mul_le_mul_left k bound,
    by grind [Terms.total]⟩

theorem Means.scale (k : Int) (ha : Means ν a x) : Means ν (a.scale k) (k * x) := by
  cases k with
  | ofNat k => exact ha.times k
  | negSucc k =>
    rw [show Int.negSucc k * x = 0 - (k.succ : Nat) * x by grind]
    exact means_zero.sub (ha.times k.succ)

theorem Means.negative (ha : Means ν a x) (one : ν 0 = 1) (test : a.isNegative) : x < 0 := by
  obtain ⟨p, m, w⟩ := a
  cases order : Nat.ble m p <;> simp only [isNegative, order] at test
  · have less : ¬ m ≤ p := fun h => by simp [Nat.ble_eq_true_of_le h] at order
    have light : w + (m - p) < base := Nat.le_of_ble_eq_true test
    obtain ⟨t, bound, packed, value⟩ := ha (by simp only; omega)
    simp only at bound packed
    have := Terms.vanishes ((m - p, 0) :: t) (by simp only [Terms.weight]; omega)
      (by simp only [Terms.total, packed, digits, Int.pow_zero]; omega) ν
    simp only [Terms.total, one] at this; omega
  · cases test

end Row

/-- Tells most terms apart. The kernel works it out once for each. -/
noncomputable def Index.hash (index : Index) : Nat :=
  let mix (tag a b : Nat) := Nat.add tag (Nat.add (Nat.mul 31 a) (Nat.mul 1021 b))
  index.rec (fun k => k.rec (fun k => k) fun k => k) (fun k => mix 1 0 k) (fun k => mix 2 k 0)
    (fun _ _ => mix 3) (fun _ _ => mix 4) (fun _ _ => mix 5) (fun _ _ => mix 6) (fun _ _ => mix 7)
    (fun _ _ => mix 8) (fun _ _ => mix 9) (fun _ _ _ _ x y _ _ => mix 10 x y) fun _ _ _ => mix 11

/-- A term that is not linear is an unknown, if it is among the `atoms`. -/
noncomputable def Index.atomRow (term : Index) (atoms : List Index) : Nat → Row :=
  atoms.rec (fun _ => .unknown) fun atom _ later slot =>
    ((Nat.beq term.hash atom.hash).rec false (term.same atom) : Bool).rec
      (later (Nat.add slot 3)) (.unit slot)

noncomputable def Index.row (atoms : List Index) (index : Index) : Row :=
  index.rec (fun k => Row.scale k ⟨1, 0, 1⟩)
    (fun k => .unit (Nat.add (Nat.mul 3 k) 2)) (fun k => .unit (Nat.add (Nat.mul 3 k) 1))
    (fun _ _ a b => a.add b) (fun _ _ a b => a.sub b)
    (fun a b _ row => match a with
      | .const k => row.scale k
      | _ => (Index.mul a b).atomRow atoms 3)
    (fun a b _ _ => (Index.div a b).atomRow atoms 3)
    (fun a b _ _ => (Index.mod a b).atomRow atoms 3)
    (fun a b _ _ => (Index.min a b).atomRow atoms 3)
    (fun a b _ _ => (Index.max a b).atomRow atoms 3)
    (fun x y a b _ _ _ _ => (Index.pick x y a b).atomRow atoms 3)
    (fun table a b _ _ => (Index.entry table a b).atomRow atoms 3)

def unknowns (input : Input) (env : List Int) (atoms : List Index) (slot : Nat) : Int :=
  if slot = 0 then 1
  else if slot % 3 = 1 then env.getD (slot / 3) 0
  else if slot % 3 = 2 then input.size (slot / 3)
  else (atoms.getD (slot / 3 - 1) (.const 0)).eval input env

theorem Index.means_atomRow {input env} {ν : Nat → Int} (term : Index) (atoms : List Index)
    (slot : Nat) (placed : ∀ k, ν (slot + 3 * k) = (atoms.getD k (.const 0)).eval input env) :
    (term.atomRow atoms slot).Means ν (term.eval input env) := by
  induction atoms generalizing slot with
  | nil => exact Row.means_unknown
  | cons atom atoms ih =>
    show Row.Means ν (((Nat.beq term.hash atom.hash).rec false (term.same atom) : Bool).rec
      (term.atomRow atoms (slot + 3)) (.unit slot)) _
    have later := ih (slot + 3) fun k => by have := placed (k + 1); grind
    cases Nat.beq term.hash atom.hash
    · exact later
    cases found : term.same atom
    · exact later
    · rw [eq_of_same found, ← show ν slot = atom.eval input env from placed 0]
      exact Row.means_unit slot

theorem Index.means_row (input env) (atoms : List Index) (index : Index) :
    (index.row atoms).Means (unknowns input env atoms) (index.eval input env) := by
  have atom (term : Index) := means_atomRow (input := input) (env := env)
    (ν := unknowns input env atoms) term atoms 3 (by grind [unknowns])
  induction index with
  | const k =>
    have : (Row.scale k (.unit 0)).Means (unknowns input env atoms) (k * 1) :=
      (Row.means_unit 0).scale k
    rwa [Int.mul_one] at this
  | size k =>
    rw [eval, show input.size k = unknowns input env atoms (3 * k + 2) by grind [unknowns]]
    exact Row.means_unit _
  | var k =>
    rw [eval, show env.getD k 0 = unknowns input env atoms (3 * k + 1) by grind [unknowns]]
    exact Row.means_unit _
  | add _ _ a b => exact a.add b
  | sub _ _ a b => exact a.sub b
  | mul a _ _ b => cases a with
    | const k => exact b.scale k
    | _ => exact atom _
  | _ => exact atom _

end Sureloop
