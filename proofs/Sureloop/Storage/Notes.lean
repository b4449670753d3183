import Sureloop.Conflicts
import Sureloop.Obligations
import Sureloop.Storage.Values

/-! # What each store of a scheduled program stands for in the source -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

/-- A hint. The store runs this iteration of the source, or `moves` the value that it sees in a cell. -/
structure Origin extends Witness where
  moves : Option Address

def findLeaf (leaves : List Leaf) (id : Nat) : Option Leaf := leaves.find? (Nat.beq ·.store.id id)

/-- The two expressions do the same to what they load. -/
def Expr.agrees (loops : List Index) : (own source : Expr) → Cond
  | .index a, .index b => .eq a (b.subst loops)
  | .load _, .load _ => .always
  | .literal a, .literal b => .ofBool (Nat.beq a b)
  | .unary f a, .unary g b => .and (.ofBool (Nat.beq f g)) (a.agrees loops b)
  | .binary f a b, .binary g c d =>
    .and (.ofBool (Nat.beq f g)) (.and (a.agrees loops c) (b.agrees loops d))
  | .choose s a b, .choose t c d => .and (s.agrees loops t) (.and (a.agrees loops c) (b.agrees loops d))
  | _, _ => .never

theorem Expr.agrees_spec {loops : List Index} {own source : Expr} (one two : Place → α)
    (agree : (own.agrees loops source).holds input env) : own.loads.length = source.loads.length ∧
    ((∀ pair ∈ own.loads.zip source.loads,
        one (pair.1.place input env) = two (pair.2.place input (values input env loops))) →
      own.eval input scalars env one = source.eval input scalars (values input env loops) two) := by
  fun_induction agrees loops own source
  case case7 => cases agree
  all_goals
    simp only [Cond.holds_and, Cond.holds_ofBool, Nat.beq_eq, Cond.holds_eq, Index.eval_subst,
      Cond.holds_always] at agree
    simp only [loads, eval]
  case case5 left right =>
    have left := left agree.2.1; have right := right agree.2.2
    rw [List.zip_append left.1, List.forall_mem_append]
    exact ⟨by simp [left.1, right.1], fun same => by rw [left.2 same.1, right.2 same.2, agree.1]⟩
  case case6 test left right =>
    have test := test agree.1; have left := left agree.2.1; have right := right agree.2.2
    rw [List.zip_append test.1, List.zip_append left.1, List.forall_mem_append, List.forall_mem_append]
    exact ⟨by simp [test.1, left.1, right.1],
      fun same => by rw [test.2 same.1, left.2 same.2.1, right.2 same.2.2]⟩
  case case4 ih => exact ⟨(ih agree.2).1, fun same => by rw [(ih agree.2).2 same, agree.1]⟩
  all_goals simp_all

/-- A `Role` as formulas, and what must hold for the store to have it. -/
structure Note where
  time : List Index
  isRun : Bool
  cell : Address
  reads : List (Cell × Address)
  valid : Cond

def Expr.isLoad : Expr → Bool
  | .load _ => true
  | _ => false

def Note.ofRun (store : Store) (source : Leaf) (loops : List Index) : Note where
  time := substAll loops source.time
  isRun := true
  cell := source.store.at loops
  reads := (store.value.loads.zip source.store.value.loads).map fun (own, meant) =>
    (own, meant.address.subst loops)
  valid := .and (.ofBool (source.store.guarded == store.guarded))
    (.and (store.value.agrees loops source.store.value) (source.has loops))

def Note.ofMove (store : Store) (time : List Index) (cell : Address) : Note :=
  ⟨time, false, cell, store.value.loads.map (·, cell), .ofBool (!store.guarded && store.value.isLoad)⟩

/-- A move whose origin names no store has the cell's first value. -/
def Note.of (source : List Leaf) (origin : Origin) (store : Store) : Note :=
  match findLeaf source origin.store, origin.moves with
  | some leaf, none => .ofRun store leaf origin.loops
  | some leaf, some cell => .ofMove store (substAll origin.loops leaf.time) cell
  | none, cell => .ofMove store [] (cell.getD store.target.address)

def Note.role (input : Input) (loops : List Int) (note : Note) : Role :=
  ⟨values input loops note.time, note.isRun, note.cell.eval input loops,
    note.reads.map fun (own, meant) => (own.place input loops, meant.eval input loops)⟩

/-- The part of `Pairing.Faithful` that concerns one step alone. -/
structure Role.Fits (role : Role) (world : World α) (source : List Event) (step : Step) : Prop where
  reads : ∀ read ∈ role.reads, read.1 ∈ step.reads world.input
  computes : ∀ memory : Place → α,
    (∀ read ∈ role.reads, memory read.1 = world.content source (Past role.time false) read.2) →
    step.store.value.eval world.input world.scalars step.loops memory =
      world.content source role.past role.cell
  runs : role.isRun → ∃ own ∈ source, own.time = role.time ∧ own.writes world.input = role.cell ∧
    own.store.guarded = step.store.guarded
  moves : step.store.guarded → role.isRun

variable {world : World α} {events : List Event} {store : Store}

private theorem Note.move_fits {time : List Index} {cell : Address}
    (valid : (ofMove store time cell).valid.holds world.input env) :
    ((ofMove store time cell).role world.input env).Fits world events ⟨store, env⟩ := by
  obtain ⟨_, _, value, _⟩ := store
  cases value <;> simp [ofMove, Expr.isLoad] at valid
  constructor <;> simp [ofMove, role, Expr.loads, Step.reads, Expr.eval, Role.past, valid]

private theorem Note.run_fits {source : List Leaf} (describes : Describes world.input source events)
    {leaf : Leaf} (member : leaf ∈ source) {loops : List Index}
    (valid : (ofRun store leaf loops).valid.holds world.input env) :
    ((ofRun store leaf loops).role world.input env).Fits world events ⟨store, env⟩ := by
  simp only [ofRun, Cond.holds_and, Cond.holds_ofBool, beq_iff_eq, Leaf.holds_has] at valid
  obtain ⟨guarded, agree, has⟩ := valid
  have happens := (describes.2 _).2 ⟨leaf, member, _, has, rfl⟩
  constructor <;> simp only [ofRun, role, List.forall_mem_map, Role.past, values_substAll,
    Store.eval_at, Address.eval_subst, Cell.eval_address, implies_true]
  · exact fun _ member => List.mem_map_of_mem (List.of_mem_zip member).1
  · exact fun memory same => ((Expr.agrees_spec memory _ agree).2 same).trans
      (world.content_after describes.1 happens).symm
  · exact fun _ => ⟨_, happens, rfl, rfl, guarded⟩

theorem Note.fits {source : List Leaf} (describes : Describes world.input source events)
    {origin : Origin} : (of source origin store).valid.holds world.input env →
    ((of source origin store).role world.input env).Fits world events ⟨store, env⟩ := by
  unfold of; split
  · exact run_fits describes (List.mem_of_find?_eq_some ‹_›)
  all_goals exact move_fits

end Sureloop
