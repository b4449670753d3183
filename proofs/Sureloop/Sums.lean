/-!
# Reordered sums

What fast numerics do to a reduction leaves it equal, if its operation is associative and
commutative. This is about the algorithm and not the rounding: a float sum is not associative.
-/
namespace Sureloop.Sums

variable {α τ : Type} (op : α → α → α)

/-- A bracketing. -/
inductive Tree (τ : Type) where
  | leaf (item : τ)
  | join (left right : Tree τ)

def Tree.leaves : Tree τ → List τ
  | .leaf item => [item]
  | .join left right => left.leaves ++ right.leaves

/-- Joins the values of the leaves as the tree brackets them. -/
def Tree.total (value : τ → α) : Tree τ → α
  | .leaf item => value item
  | .join left right => op (left.total value) (right.total value)

/-! ## Order and bracketing -/

/-- The order of the terms does not matter. -/
theorem fold_perm [Std.Associative op] [Std.Commutative op] {terms others : List α}
    (same : terms.Perm others) (start : α) : terms.foldl op start = others.foldl op start :=
  same.foldl_eq' (fun _ _ _ _ _ => by ac_rfl) start

/-- A bracketing that keeps the order needs only associativity. -/
theorem total_in_order [Std.Associative op] (tree : Tree α) (start : α) :
    op start (tree.total op id) = tree.leaves.foldl op start := by
  induction tree generalizing start with
  | leaf item => rfl
  | join left right first second =>
    rw [Tree.leaves, List.foldl_append, ← first, ← second, Tree.total]
    exact (Std.Associative.assoc ..).symm

/-- Any bracketing of any permutation gives the left fold. -/
theorem total_eq_fold [Std.Associative op] [Std.Commutative op] {tree : Tree α} {terms : List α}
    (same : tree.leaves.Perm terms) (start : α) :
    op start (tree.total op id) = terms.foldl op start := by
  rw [total_in_order op, fold_perm op same]

/-! ## Partial results -/

/-- Folds each part from `seed`, and joins the partial results as the tree says. -/
def partials (seed : α) (parts : Tree (List α)) : α := parts.total op (·.foldl op seed)

/-- Each part may start from any value that can be counted twice. -/
theorem partials_eq_fold [Std.Associative op] [Std.Commutative op] {seed : α}
    (twice : op seed seed = seed) {parts : Tree (List α)} {terms : List α}
    (partition : parts.leaves.flatten.Perm terms) :
    partials op seed parts = terms.foldl op seed := by
  rw [← fold_perm op partition]
  clear partition
  induction parts with
  | leaf part => simp [partials, Tree.total, Tree.leaves]
  | join left right first second =>
    have absorbs (part : List α) : op (part.foldl op seed) seed = part.foldl op seed := by
      rw [Std.Commutative.comm (op := op), ← List.foldl_assoc (op := op), twice]
    show op (partials op seed left) (partials op seed right) = _
    rw [first, second, ← List.foldl_assoc (op := op), absorbs]
    simp [Tree.leaves]

/-- Sums, products and xors: each part starts from the identity. -/
theorem partials_from_identity [Std.Associative op] [Std.Commutative op] {zero : α}
    (identity : ∀ value, op value zero = value) {parts : Tree (List α)} {terms : List α}
    (partition : parts.leaves.flatten.Perm terms) (start : α) :
    op start (partials op zero parts) = terms.foldl op start := by
  rw [partials_eq_fold op (identity zero) partition, ← List.foldl_assoc (op := op), identity]

/-- Maxima, minima, ands and ors: each part starts from the value so far, and the result is the
same whether or not that value is joined in once more. -/
theorem partials_from_start [Std.Associative op] [Std.Commutative op] [Std.IdempotentOp op]
    {parts : Tree (List α)} {terms : List α} (partition : parts.leaves.flatten.Perm terms)
    (start : α) :
    partials op start parts = terms.foldl op start ∧
      op start (partials op start parts) = terms.foldl op start := by
  have twice := Std.IdempotentOp.idempotent (op := op) start
  rw [partials_eq_fold op twice partition, ← List.foldl_assoc (op := op), twice]
  exact ⟨rfl, rfl⟩

/-! ## Partitions -/

/-- Deals iterations to `count` owners: by `i % count` for lanes, or by `i / size` for chunks. -/
def deal (owner : τ → Nat) (count : Nat) (iterations : List τ) : List (List τ) :=
  (List.range count).map fun number => iterations.filter (owner · = number)

theorem deal_perm_filter (owner : τ → Nat) (count : Nat) (iterations : List τ) :
    (deal owner count iterations).flatten.Perm (iterations.filter (owner · < count)) := by
  induction count with
  | zero => simp [deal]
  | succ count earlier =>
    have split :=
      List.filter_append_perm (owner · < count) (iterations.filter (owner · < count + 1))
    simp only [deal, List.range_succ, List.map_append, List.flatten_append]
    refine (earlier.append_right _).trans (.trans (.of_eq ?_) split)
    simp only [List.filter_filter, List.map_cons, List.map_nil, List.flatten_singleton]
    congr 1 <;> apply List.filter_congr <;> grind

/-- If every iteration has an owner, the owners' terms are a partition of all the terms. -/
theorem deal_partition {owner : τ → Nat} {count : Nat} {iterations : List τ}
    (owned : ∀ i ∈ iterations, owner i < count) (term : τ → α) :
    ((deal owner count iterations).map (·.map term)).flatten.Perm (iterations.map term) := by
  have dealt := deal_perm_filter owner count iterations
  rw [List.filter_eq_self.mpr (by simpa using owned)] at dealt
  simpa using dealt.map term

/-! ## The hypotheses can be met, and are needed -/

example (a b c start : Int) : start + (c + (a + b)) = start + a + b + c :=
  total_eq_fold (· + ·) (tree := .join (.leaf c) (.join (.leaf a) (.leaf b)))
    (List.perm_append_comm (l₁ := [c]) (l₂ := [a, b])) start

/-- Two lanes of a sum. -/
example (x : Nat → Int) (start : Int) :
    start + ((0 + x 0 + x 2) + (0 + x 1)) = start + x 0 + x 1 + x 2 :=
  partials_from_identity (· + ·) Int.add_zero (parts := .join (.leaf [x 0, x 2]) (.leaf [x 1]))
    (deal_partition (owner := (· % 2)) (count := 2) (iterations := [0, 1, 2]) (by decide) x) start

example (a b start : Nat) : max (max start b) (max start a) = max (max start a) b :=
  (partials_from_start max (parts := .join (.leaf [b]) (.leaf [a])) (.swap a b []) start).1

/-- A toy float sum: from 4 up, it rounds down to an even number. -/
def roundedAdd (a b : Nat) : Nat := if a + b < 4 then a + b else (a + b) / 2 * 2

/-- A sum that rounds is commutative, and yet a bracketing changes it. -/
theorem associativity_needed :
    Std.Commutative roundedAdd ∧ ∃ (tree : Tree Nat) (start : Nat),
      roundedAdd start (tree.total roundedAdd id) ≠ tree.leaves.foldl roundedAdd start :=
  ⟨⟨fun a b => by simp [roundedAdd, Nat.add_comm]⟩, .join (.leaf 1) (.leaf 1), 4, by decide⟩

/-- Concatenation is associative, and yet a permutation changes it. -/
theorem commutativity_needed :
    ∃ terms others : List (List Nat),
      terms.Perm others ∧ terms.foldl (· ++ ·) [] ≠ others.foldl (· ++ ·) [] :=
  ⟨[[0], [1]], [[1], [0]], .swap .., by decide⟩

/-- The parts of a sum must not start from the value so far. -/
theorem idempotence_needed :
    ∃ (parts : Tree (List Nat)) (start : Nat),
      partials (· + ·) start parts ≠ parts.leaves.flatten.foldl (· + ·) start :=
  ⟨.join (.leaf []) (.leaf []), 1, by decide⟩

end Sureloop.Sums
