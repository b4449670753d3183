import Sureloop.Reordering

/-! # When two stores may fail to commute, as a formula -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

def sameIndices : List Index → List Index → Bool
  | [], [] => true
  | a :: as, b :: bs => a.same b && sameIndices as bs
  | _, _ => false

def Cell.same (a b : Cell) : Bool :=
  Nat.beq a.buffer.id b.buffer.id && Nat.beq a.buffer.depth b.buffer.depth &&
    sameIndices a.indices b.indices

theorem Cell.place_of_same {a b : Cell} (same : a.same b) : a.place input env = b.place input env := by
  have lists (as bs : List Index) : sameIndices as bs → as = bs := by
    fun_induction sameIndices as bs <;> grind [Index.eq_of_same]
  simp only [Cell.same, Bool.and_eq_true, Nat.beq_eq] at same
  simp [place, position, same.1, lists _ _ same.2]

/-- The address is that of one of the cells, in the iteration `loops`. -/
def Address.among (address : Address) (loops : List Index) : List Cell → Cond
  | [] => .never
  | cell :: rest => bif Nat.beq address.buffer cell.buffer.id
    then .or (address.meets (cell.address.subst loops)) (address.among loops rest)
    else address.among loops rest

@[simp] theorem Address.holds_among (address : Address) (loops : List Index) (cells : List Cell) :
    (address.among loops cells).holds input env ↔
      ∃ cell ∈ cells, address.eval input env = cell.place input (values input env loops) := by
  induction cells with
  | nil => simp [among]
  | cons cell rest ih =>
    by_cases same : address.buffer = cell.buffer.id <;> simp [among, cond_eq_ite, same, ih]
    exact fun equal => absurd (congrArg Prod.fst equal) same

/-- What a store reads besides its own target. -/
def Store.others (store : Store) : List Cell := store.value.loads.filter (!store.target.same ·)

def Store.at (store : Store) (loops : List Index) : Address := store.target.address.subst loops

@[simp] theorem Store.eval_at (store : Store) (loops : List Index) :
    (store.at loops).eval input env = store.target.place input (values input env loops) := by
  simp [Store.at]

theorem Store.load_cases {store : Store} {cell : Cell} (member : cell ∈ store.value.loads) :
    cell ∈ store.others ∨ cell.place input env = store.target.place input env := by
  cases same : store.target.same cell
  · simp [others, member, same]
  · exact .inr (Cell.place_of_same same).symm

def Store.conflict (a b : Store) (xs ys : List Index) : Cond :=
  .or ((a.at xs).among ys (b.target :: b.others)) ((b.at ys).among xs a.others)

theorem Store.undisturbed {a b : Store} {xs ys : List Index}
    (none : ¬ ((a.at xs).among ys (b.target :: b.others)).holds input env) :
    ¬ Step.Disturbs input ⟨a, values input env xs⟩ ⟨b, values input env ys⟩ := by
  have := @load_cases input (values input env ys) b
  simp only [Address.holds_among, eval_at] at none
  simp only [Step.Disturbs, Step.writes, Step.reads, List.mem_map]
  grind

theorem Store.apart {a b : Store} {xs ys : List Index} (none : ¬ (a.conflict b xs ys).holds input env) :
    ¬ Step.Disturbs input ⟨a, values input env xs⟩ ⟨b, values input env ys⟩ ∧
    ¬ Step.Disturbs input ⟨b, values input env ys⟩ ⟨a, values input env xs⟩ := by
  have := @load_cases input (values input env xs) a
  have := @load_cases input (values input env ys) b
  simp only [conflict, Cond.holds_or, Address.holds_among, eval_at] at none
  simp only [Step.Disturbs, Step.writes, Step.reads, List.mem_map]
  grind

/-- A bit for each buffer. Lean's kernel works that out once for each store, and not for each pair. -/
def buffersOf (cells : List Cell) : Nat := cells.foldr (fun cell bits => 1 <<< cell.buffer.id ||| bits) 0

theorem testBit_buffersOf {cell : Cell} {cells : List Cell} (member : cell ∈ cells) :
    (buffersOf cells).testBit cell.buffer.id := by
  induction member <;> simp_all [buffersOf, Nat.testBit_shiftLeft]

def Store.uses (store : Store) (id : Nat) : Bool :=
  Nat.beq (Nat.land 1 (Nat.shiftRight (buffersOf (store.target :: store.value.loads)) id)) 1

/-- Most pairs of stores do not, and need no obligation. -/
def Store.shares (a b : Store) : Bool := b.uses a.target.buffer.id || a.uses b.target.buffer.id

theorem Step.Disturbs.uses {a b : Step} (disturbs : a.Disturbs input b) :
    b.store.uses a.store.target.buffer.id := by
  have ⟨cell, member, same⟩ : ∃ cell ∈ b.store.target :: b.store.value.loads,
      cell.buffer.id = a.store.target.buffer.id := by
    obtain same | member := disturbs
    · exact ⟨_, .head _, (congrArg Prod.fst same).symm⟩
    · obtain ⟨cell, isLoad, same⟩ := List.mem_map.1 member
      exact ⟨cell, .tail _ isLoad, congrArg Prod.fst same⟩
  simpa [Store.uses, Nat.testBit, same] using testBit_buffersOf member

theorem Store.shares_of_disturbs {a b : Step} (either : a.Disturbs input b ∨ b.Disturbs input a) :
    a.store.shares b.store :=
  Bool.or_eq_true_iff.2 (either.imp (·.uses) (·.uses))

/-- If the value only folds terms into `cell` by one operation, the cells that those terms read. -/
def Expr.terms (name : Nat) (cell : Cell) : Expr → Option (List Cell)
  | .load other => if other.same cell then some [] else none
  | .binary own a b =>
    if own = name then
      match a.terms name cell with
      | some cells => some (cells ++ b.loads)
      | none => (b.terms name cell).map (a.loads ++ ·)
    else none
  | .choose test a b =>
    (a.terms name cell).bind fun one => (b.terms name cell).map fun two => test.loads ++ (one ++ two)
  | _ => none

/-- The laws under which the steps of a reduction commute. -/
structure Scalars.Reorders (scalars : Scalars α) (name : Nat) : Prop where
  comm (a b) : scalars.binary name a b = scalars.binary name b a
  assoc (a b c) : scalars.binary name (scalars.binary name a b) c =
    scalars.binary name a (scalars.binary name b c)
  distribute (t a b c) : scalars.binary name (scalars.choose t a b) c =
    scalars.choose t (scalars.binary name a c) (scalars.binary name b c)
  interchange (s t a b c d) : scalars.choose s (scalars.choose t a b) (scalars.choose t c d) =
    scalars.choose t (scalars.choose s a c) (scalars.choose s b d)

/-- A function that only folds terms into its argument. -/
private inductive Update (scalars : Scalars α) (name : Nat) : (α → α) → Prop
  | none : Update scalars name id
  | fold {f} (term) : Update scalars name f → Update scalars name fun v => scalars.binary name (f v) term
  | choose {f g} (test) : Update scalars name f → Update scalars name g →
    Update scalars name fun v => scalars.choose test (f v) (g v)

private theorem Update.commute {name : Nat} (laws : scalars.Reorders name) {f g : α → α}
    (first : Update scalars name f) (second : Update scalars name g) (v : α) : f (g v) = g (f v) := by
  have folds (v term) : f (scalars.binary name v term) = scalars.binary name (f v) term := by
    induction first with
    | none => rfl
    | fold own _ ih => simp only [ih, laws.assoc, laws.comm own]
    | choose _ _ _ one two => simp only [one, two, laws.distribute]
  have chooses (t a b) : f (scalars.choose t a b) = scalars.choose t (f a) (f b) := by
    clear folds
    induction first with
    | none => rfl
    | fold _ _ ih => simp only [ih, laws.distribute]
    | choose _ _ _ one two => simp only [one, two]; exact laws.interchange ..
  induction second <;> simp only [id, *]

private theorem Expr.terms_spec {name : Nat} (laws : scalars.Reorders name) {cell : Cell}
    (expr : Expr) {cells : List Cell} (found : expr.terms name cell = some cells) (memory : Place → α) :
    ∃ f, Update scalars name f ∧ ∀ other : Place → α,
      (∀ read ∈ cells, other (read.place input env) = memory (read.place input env)) →
      expr.eval input scalars env other = f (other (cell.place input env)) := by
  induction expr generalizing cells with simp only [terms] at found
  | load other =>
    have same : other.same cell := by grind
    exact ⟨_, .none, fun _ _ => by simp [eval, Cell.place_of_same same]⟩
  | binary own a b left right =>
    obtain rfl : own = name := by grind
    rw [if_pos rfl] at found
    split at found
    · obtain ⟨f, update, spec⟩ := left ‹_›
      refine ⟨_, update.fold (b.eval input scalars env memory), fun other agree => ?_⟩
      rw [eval, spec other (by grind), b.eval_congr (other := memory) (by grind)]
    · obtain ⟨_, inner, rfl⟩ := Option.map_eq_some_iff.1 found
      obtain ⟨f, update, spec⟩ := right inner
      refine ⟨_, update.fold (a.eval input scalars env memory), fun other agree => ?_⟩
      rw [eval, spec other (by grind), a.eval_congr (other := memory) (by grind), laws.comm]
  | choose test a b _ left right =>
    simp only [Option.bind_eq_some_iff, Option.map_eq_some_iff] at found
    obtain ⟨_, one, _, two, rfl⟩ := found
    obtain ⟨_, first, one⟩ := left one
    obtain ⟨_, second, two⟩ := right two
    refine ⟨_, .choose (test.eval input scalars env memory) first second, fun other agree => ?_⟩
    rw [eval, test.eval_congr (other := memory) (by grind), one other (by grind),
      two other (by grind)]
  | _ => contradiction

def Store.terms (name : Nat) (store : Store) : Option (List Cell) :=
  if store.guarded then none else store.value.terms name store.target

/-- Two steps of a reduction commute, if its operation is associative and commutative. -/
theorem commute_of_updates {name : Nat} (laws : scalars.Reorders name) {a b : Step} {as bs : List Cell}
    (first : a.store.terms name = some as) (second : b.store.terms name = some bs)
    (one : ∀ cell ∈ bs, a.writes input ≠ cell.place input b.loops)
    (two : ∀ cell ∈ as, b.writes input ≠ cell.place input a.loops) : Commute input scalars a b := by
  intro state
  simp only [Store.terms, Option.ite_none_left_eq_some, Bool.not_eq_true] at first second
  obtain ⟨f, isA, specA⟩ := Expr.terms_spec (input := input) (env := a.loops) laws _ first.2 state.memory
  obtain ⟨g, isB, specB⟩ := Expr.terms_spec (input := input) (env := b.loops) laws _ second.2 state.memory
  have swap := isA.commute laws isB
  have lateA := specA (Step.run input scalars state b).memory
    fun cell member => if_neg (two cell member).symm
  have lateB := specB (Step.run input scalars state a).memory
    fun cell member => if_neg (one cell member).symm
  simp only [run, List.foldl, State.ext_iff]
  simp only [Step.run] at *
  rw [lateA, lateB, specA _ fun _ _ => rfl, specB _ fun _ _ => rfl]
  simp only [Step.writes, first.1, second.1]; grind

/-- Like `conflict`, but updates by one of the operations in `reorders` may meet. -/
def Store.clash (a b : Store) (xs ys : List Index) : (reorders : List Nat) → Cond
  | [] => a.conflict b xs ys
  | name :: rest => match a.terms name, b.terms name with
    | some as, some bs => .or ((a.at xs).among ys bs) ((b.at ys).among xs as)
    | _, _ => a.clash b xs ys rest

theorem Store.commute {a b : Store} {xs ys : List Index} {reorders : List Nat}
    (laws : ∀ name ∈ reorders, scalars.Reorders name)
    (none : ¬ (a.clash b xs ys reorders).holds input env) :
    Commute input scalars ⟨a, values input env xs⟩ ⟨b, values input env ys⟩ := by
  fun_induction clash a b xs ys reorders with
  | case1 => exact commute_of_apart (apart none).1 (apart none).2
  | case2 name _ _ _ second first =>
    simp only [Cond.holds_or, Address.holds_among, eval_at] at none
    exact commute_of_updates (laws name (.head _)) first second
      (by grind [Step.writes]) (by grind [Step.writes])
  | case3 _ _ _ ih => exact ih (by grind) none

end Sureloop
