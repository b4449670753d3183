import Sureloop.Semantics

/-! # Ways to build conditions, each with its meaning -/
namespace Sureloop

variable {input : Input} {env : List Int}

abbrev values (input : Input) (env : List Int) (indices : List Index) : List Int :=
  indices.map (·.eval input env)

def Index.same : Index → Index → Bool
  | .const a, .const b => a == b
  | .size a, .size b | .var a, .var b => Nat.beq a b
  | .add a b, .add c d | .sub a b, .sub c d | .mul a b, .mul c d | .div a b, .div c d
  | .mod a b, .mod c d | .min a b, .min c d | .max a b, .max c d => a.same c && b.same d
  | .pick x y a b, .pick z w c d => x.same z && y.same w && a.same c && b.same d
  | .entry s a b, .entry t c d => Nat.beq s t && a.same c && b.same d
  | _, _ => false

theorem Index.eq_of_same {a b : Index} : a.same b → a = b := by
  fun_induction Index.same a b <;> simp <;> grind

def Index.subst (by_ : List Index) : Index → Index
  | .var number => by_.getD number (.const 0)
  | .const value => .const value
  | .size number => .size number
  | .add a b => .add (a.subst by_) (b.subst by_)
  | .sub a b => .sub (a.subst by_) (b.subst by_)
  | .mul a b => .mul (a.subst by_) (b.subst by_)
  | .div a b => .div (a.subst by_) (b.subst by_)
  | .mod a b => .mod (a.subst by_) (b.subst by_)
  | .min a b => .min (a.subst by_) (b.subst by_)
  | .max a b => .max (a.subst by_) (b.subst by_)
  | .pick x y a b => .pick (x.subst by_) (y.subst by_) (a.subst by_) (b.subst by_)
  | .entry table row column => .entry table (row.subst by_) (column.subst by_)

@[simp] theorem Index.eval_subst (by_ : List Index) (index : Index) :
    (index.subst by_).eval input env = index.eval input (values input env by_) := by
  induction index with
  | var number => simp only [subst, eval, List.getD_eq_getElem?_getD, List.getElem?_map]
                  cases by_[number]? <;> rfl
  | _ => simp only [subst, eval, *]

def substAll (by_ indices : List Index) : List Index := indices.map (·.subst by_)

@[simp] theorem values_substAll (by_ indices : List Index) :
    values input env (substAll by_ indices) = values input (values input env by_) indices := by
  simp [substAll]

/-- `count` variables, numbered from `first`. -/
def variables (first : Nat) : (count : Nat) → List Index
  | 0 => []
  | count + 1 => .var first :: variables (first + 1) count

theorem values_variables (before own after : List Int) :
    values input (before ++ (own ++ after)) (variables before.length own.length) = own := by
  induction own generalizing before with
  | nil => rfl
  | cons value own ih => simpa [variables, Index.eval] using ih (before ++ [value])

theorem values_first {own : List Int} {count : Nat} (length : own.length = count)
    (after : List Int) : values input (own ++ after) (variables 0 count) = own :=
  length ▸ values_variables [] own after

theorem values_all {count : Nat} (length : env.length = count) :
    values input env (variables 0 count) = env := by
  simpa using values_first (input := input) length []

theorem values_second {before own : List Int} {first count : Nat} (skips : before.length = first)
    (length : own.length = count) : values input (before ++ own) (variables first count) = own := by
  simpa [skips, length] using values_variables (input := input) before own []

namespace Cond

@[simp] theorem holds_always : always.holds input env = true := rfl

@[simp] theorem holds_never : never.holds input env = false := rfl

@[simp] theorem holds_le (a b : Index) :
    (le a b).holds input env ↔ a.eval input env ≤ b.eval input env := decide_eq_true_iff

@[simp] theorem holds_and (a b : Cond) :
    (a.and b).holds input env ↔ a.holds input env ∧ b.holds input env := Bool.and_eq_true_iff

@[simp] theorem holds_or (a b : Cond) :
    (a.or b).holds input env ↔ a.holds input env ∨ b.holds input env := Bool.or_eq_true_iff

def subst (by_ : List Index) : Cond → Cond
  | .always => .always
  | .never => .never
  | .le a b => .le (a.subst by_) (b.subst by_)
  | .and a b => .and (a.subst by_) (b.subst by_)
  | .or a b => .or (a.subst by_) (b.subst by_)

@[simp] theorem holds_subst (by_ : List Index) (cond : Cond) :
    (cond.subst by_).holds input env = cond.holds input (values input env by_) := by
  induction cond <;> simp [subst, holds, *]

def lt (a b : Index) : Cond := .le (.add a (.const 1)) b

@[simp] theorem holds_lt (a b : Index) :
    (lt a b).holds input env ↔ a.eval input env < b.eval input env := by
  simp only [lt, holds_le, Index.eval]; omega

def eq (a b : Index) : Cond := .and (.le a b) (.le b a)

@[simp] theorem holds_eq (a b : Index) :
    (eq a b).holds input env ↔ a.eval input env = b.eval input env := by
  simp [eq]; omega

def not : Cond → Cond
  | .always => .never
  | .never => .always
  | .le a b => lt b a
  | .and a b => .or a.not b.not
  | .or a b => .and a.not b.not

@[simp] theorem holds_not (cond : Cond) : cond.not.holds input env ↔ ¬ cond.holds input env := by
  induction cond <;> simp_all [not] <;> grind

def ofBool : Bool → Cond
  | true => .always
  | false => .never

@[simp] theorem holds_ofBool (test : Bool) : (ofBool test).holds input env = test := by
  cases test <;> rfl

def all : List Cond → Cond
  | [] => .always
  | first :: rest => .and first (all rest)

@[simp] theorem holds_all (conds : List Cond) :
    (all conds).holds input env ↔ ∀ cond ∈ conds, cond.holds input env := by
  induction conds <;> simp [all, *]

def any : List Cond → Cond
  | [] => .never
  | first :: rest => .or first (any rest)

@[simp] theorem holds_any (conds : List Cond) :
    (any conds).holds input env ↔ ∃ cond ∈ conds, cond.holds input env := by
  induction conds <;> simp [any, *]

/-- Most indices that must be equal are spelled alike, and then need no proof. -/
def equal : List Index → List Index → Cond
  | [], [] => .always
  | a :: as, b :: bs => bif a.same b then equal as bs else .and (eq a b) (equal as bs)
  | _, _ => .never

@[simp] theorem holds_equal (as bs : List Index) :
    (equal as bs).holds input env ↔ values input env as = values input env bs := by
  induction as generalizing bs with
  | nil => cases bs <;> simp [equal]
  | cons a as ih =>
    obtain _ | ⟨b, bs⟩ := bs
    · simp [equal]
    cases same : a.same b
    · simp [equal, same, ih]
    · simp only [equal, same, cond_true]; simp [ih, Index.eq_of_same same]

/-- Whether `a ≤ b` is plainly one of the conjuncts. -/
def lists (a b : Index) : Cond → Bool
  | .le c d => a.same c && b.same d
  | .and c d => lists a b c || lists a b d
  | _ => false

/-- The same condition wherever `known` holds, without the inequalities that it plainly has. -/
def given (known : Cond) : Cond → Cond
  | .le a b => bif lists a b known then .always else .le a b
  | .and a b => .and (given known a) (given known b)
  | .or a b => .or (given known a) (given known b)
  | cond => cond

theorem holds_given {known : Cond} (holds : known.holds input env) (cond : Cond) :
    (given known cond).holds input env = cond.holds input env := by
  have plain (a b : Index) (found : lists a b known) : (le a b).holds input env := by
    induction known with
    | le c d =>
      have ⟨left, right⟩ := Bool.and_eq_true_iff.1 found
      rwa [Index.eq_of_same left, Index.eq_of_same right]
    | and c d left right =>
      rw [holds_and] at holds
      exact (Bool.or_eq_true_iff.1 found).elim (left holds.1) (right holds.2)
    | _ => cases found
  induction cond with
  | le a b => cases found : lists a b known <;> simp only [given, found, cond_true, cond_false]
              exact (plain a b found).symm
  | _ => simp [given, Cond.holds, *]

/-- `known` holds, and the condition does not. -/
def fails (cond known : Cond) : Cond := .and (given known cond).not known

@[simp] theorem holds_fails (cond known : Cond) :
    (cond.fails known).holds input env ↔ ¬ cond.holds input env ∧ known.holds input env := by
  by_cases holds : known.holds input env <;> simp [fails, holds, holds_given]

/-- The lexicographic order. `tie` says whether equal lists are in order. -/
def before (tie : Bool) : List Index → List Index → Cond
  | [], [] => ofBool tie
  | [], _ :: _ => .always
  | _ :: _, [] => .never
  | a :: as, b :: bs =>
    match a, b with
    | .const x, .const y => if x = y then before tie as bs else ofBool (x < y)
    | _, _ => .or (lt a b) (.and (eq a b) (before tie as bs))

theorem holds_before (tie : Bool) (as bs : List Index) :
    (before tie as bs).holds input env ↔ values input env as < values input env bs ∨
      (tie ∧ values input env as = values input env bs) := by
  fun_induction before tie as bs <;> simp_all [List.cons_lt_cons_iff, Index.eval] <;> grind

@[simp] theorem holds_before_false (as bs : List Index) :
    (before false as bs).holds input env ↔ values input env as < values input env bs := by
  simp [holds_before]

@[simp] theorem holds_before_true (as bs : List Index) :
    (before true as bs).holds input env ↔ ¬ values input env bs < values input env as := by
  simp only [holds_before, true_and]; grind

/-- `low ≤ high`, without the minima, maxima and quotients that `high` starts with. -/
def underHigh (low : Index) : Index → Cond
  | .min a b => .and (underHigh low a) (underHigh low b)
  | .max a b => .or (underHigh low a) (underHigh low b)
  | .div a (.const (Int.ofNat (k + 1))) => underHigh (.mul (.const (Int.ofNat (k + 1))) low) a
  | high => .le low high

theorem holds_underHigh (low high : Index) :
    (underHigh low high).holds input env ↔ low.eval input env ≤ high.eval input env := by
  fun_induction underHigh low high with
  | case3 low a k ih =>
    have positive : (0 : Int) < Int.ofNat (k + 1) := by simp
    simp only [ih, Index.eval, Int.fdiv_eq_ediv_of_nonneg _ (Int.le_of_lt positive),
      Int.le_ediv_iff_mul_le positive, Int.mul_comm]
  | _ => simp [Index.eval, *] <;> omega

/-- The same for `low` too. Loop bounds have these forms, and so cost the search no unknowns. -/
def overLow (high : Index) : Index → Cond
  | .max a b => .and (overLow high a) (overLow high b)
  | .min a b => .or (overLow high a) (overLow high b)
  | .div a (.const (Int.ofNat (k + 1))) =>
    overLow (.add (.mul (.const (Int.ofNat (k + 1))) high) (.const (Int.ofNat k))) a
  | low => underHigh low high

theorem holds_overLow (high low : Index) :
    (overLow high low).holds input env ↔ low.eval input env ≤ high.eval input env := by
  fun_induction overLow high low with
  | case3 high a k ih =>
    have positive : (0 : Int) < Int.ofNat (k + 1) := by simp
    simp only [ih, Index.eval, Int.fdiv_eq_ediv_of_nonneg _ (Int.le_of_lt positive),
      Int.ediv_le_iff_le_mul positive]
    simp only [Int.ofNat_eq_natCast]; grind
  | case4 => exact holds_underHigh ..
  | _ => simp [Index.eval, *] <;> omega

def unfolded : Cond → Cond
  | .le a b => overLow b a
  | .and a b => .and a.unfolded b.unfolded
  | .or a b => .or a.unfolded b.unfolded
  | cond => cond

@[simp] theorem holds_unfolded (cond : Cond) :
    cond.unfolded.holds input env ↔ cond.holds input env := by
  induction cond <;> simp [unfolded, holds_overLow, *]

def Impossible (input : Input) (cond : Cond) : Prop := ∀ env, ¬ cond.holds input env

theorem Impossible.of_any {conds : List Cond} (whole : (any conds).Impossible input) {cond : Cond}
    (member : cond ∈ conds) : cond.Impossible input :=
  fun env holds => whole env ((holds_any conds).2 ⟨cond, member, holds⟩)

end Cond

/-- A place, as formulas in the loops' indices. -/
structure Address where
  buffer : Nat
  position : List Index

def Address.eval (input : Input) (env : List Int) (address : Address) : Place :=
  (address.buffer, values input env address.position)

def Address.subst (by_ : List Index) (address : Address) : Address :=
  ⟨address.buffer, substAll by_ address.position⟩

@[simp] theorem Address.eval_subst (by_ : List Index) (address : Address) :
    (address.subst by_).eval input env = address.eval input (values input env by_) := by
  simp only [subst, eval, values_substAll]

def Address.meets (a b : Address) : Cond :=
  bif Nat.beq a.buffer b.buffer then .equal a.position b.position else .never

@[simp] theorem Address.holds_meets (a b : Address) :
    (a.meets b).holds input env ↔ a.eval input env = b.eval input env := by
  by_cases same : a.buffer = b.buffer <;> simp [meets, eval, cond_eq_ite, same]

def Cell.address (cell : Cell) : Address := ⟨cell.buffer.id, cell.position⟩

@[simp] theorem Cell.eval_address (cell : Cell) :
    cell.address.eval input env = cell.place input env := rfl

end Sureloop
