import Sureloop.Events

/-! # Conditions that must be impossible, about one iteration or about a pair -/
namespace Sureloop

variable {input : Input} {env : List Int}

/-- `about` says what goes wrong where the condition holds. -/
structure Obligation where
  about : String
  cond : Cond

def Met (input : Input) (obligations : List Obligation) : Prop :=
  ∀ obligation ∈ obligations, obligation.cond.Impossible input

@[simp] theorem met_nil : Met input [] := by simp [Met]

@[simp] theorem met_cons {first : Obligation} {rest : List Obligation} :
    Met input (first :: rest) ↔ first.cond.Impossible input ∧ Met input rest := List.forall_mem_cons

@[simp] theorem met_append {a b : List Obligation} :
    Met input (a ++ b) ↔ Met input a ∧ Met input b := List.forall_mem_append

@[simp] theorem met_map {τ} {items : List τ} {each : τ → Obligation} :
    Met input (items.map each) ↔ ∀ item ∈ items, (each item).cond.Impossible input :=
  List.forall_mem_map

@[simp] theorem met_flatMap {τ} {items : List τ} {each : τ → List Obligation} :
    Met input (items.flatMap each) ↔ ∀ item ∈ items, Met input (each item) :=
  List.forall_mem_flatMap

def Obligation.require (about : String) (test : Bool) : Obligation := ⟨about, .ofBool !test⟩

@[simp] theorem Obligation.require_iff {about : String} {test : Bool} :
    (require about test).cond.Impossible input ↔ test := by
  simp [require, Cond.Impossible]

/-- What is known of the loops around a statement, in a form that more variables do not change. -/
def Context (input : Input) (context : Cond) (env : List Int) : Prop :=
  ∀ inner, context.holds input (env ++ inner)

theorem Context.when {context test : Cond} (known : Context input context env)
    (passes : test.holds input env) : Context input (.and (test.scoped env.length) context) env :=
  fun inner => by simp [passes, known inner]

theorem Context.loop {context : Cond} {start stop : Index} {index : Int}
    (known : Context input context env)
    (within : index ∈ range (start.eval input env) (stop.eval input env)) :
    Context input (.and (.inLoop env.length start stop) context) (env ++ [index]) :=
  fun inner => by simp [mem_range.1 within, known _]

theorem Context.here {context : Cond} (known : Context input context env) :
    context.holds input env := by simpa using known []

def Leaf.own (leaf : Leaf) : List Index := variables 0 leaf.depth

/-- Variables for a second iteration, which shares the outermost loops with that of `first`. -/
def Leaf.beside (leaf first : Leaf) (shared : Nat) : List Index :=
  variables 0 shared ++ variables first.depth (leaf.depth - shared)

theorem Leaf.values_own {leaf : Leaf} (has : leaf.Has input env) (more : List Int) :
    values input (env ++ more) leaf.own = env := values_first has.1 more

theorem Leaf.values_beside {a b : Leaf} {one two : List Int} (first : a.Has input (env ++ one))
    (second : b.Has input (env ++ two)) :
    values input (env ++ one ++ two) (b.beside a env.length) = env ++ two := by
  have length : two.length = b.depth - env.length := by have := second.1; simp at this; omega
  rw [beside, values, List.map_append, ← values, ← values, values_second first.1 length,
    List.append_assoc, values_first rfl]

/-- Two iterations, the first of which runs before the second, in which `fault` holds. -/
def Leaf.inOrder (a b : Leaf) (fault : (xs ys : List Index) → Cond) : Cond :=
  let xs := a.own
  let ys := variables a.depth b.depth
  .and (fault xs ys) <| .and (.before false (substAll xs a.time) (substAll ys b.time)) <|
    .and (a.has xs) (b.has ys)

theorem Leaf.inOrder_spec {a b : Leaf} {fault} (never : (a.inOrder b fault).Impossible input)
    {one two : List Int} (first : a.Has input one) (second : b.Has input two)
    (order : (a.event input one).time < (b.event input two).time) :
    ∃ env xs ys, values input env xs = one ∧ values input env ys = two ∧
      ¬ (fault xs ys).holds input env := by
  have left := values_own first two
  have right := values_second (input := input) first.1 second.1
  refine ⟨_, _, _, left, right, fun holds => never (one ++ two) ?_⟩
  simp only [inOrder, Cond.holds_and, Cond.holds_before_false, values_substAll, holds_has, left, right]
  exact ⟨holds, order, first, second⟩

/-- An iteration of the store with this id, which a hint offers to show that there is one. -/
structure Witness where
  store : Nat
  loops : List Index

end Sureloop
