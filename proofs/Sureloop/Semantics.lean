/-!
# What a certificate claims

This is the only Lean that you need to read and believe. It defines a small language of loops and
stores, what running it means, and `Kernel.Correct`, which each certificate proves.
-/
namespace Sureloop

/-! ## Programs -/

/-- An integer that does not depend on memory that the kernel writes. It never overflows. -/
inductive Index where
  | const (value : Int)
  /-- A size or an integer argument. -/
  | size (number : Nat)
  /-- A loop's index. The outermost loop is number 0. -/
  | var (number : Nat)
  | add (a b : Index) | sub (a b : Index) | mul (a b : Index)
  | div (a b : Index) | mod (a b : Index) | min (a b : Index) | max (a b : Index)
  /-- `a` if `x ≤ y`, and otherwise `b`. -/
  | pick (x y a b : Index)
  /-- An element of an integer array that is only read. -/
  | entry (table : Nat) (row column : Index)

inductive Cond where
  | always | never | le (a b : Index) | and (a b : Cond) | or (a b : Cond)

/-- An argument, or a local array or scalar that is declared inside `depth` loops. -/
structure Buffer where
  id : Nat
  depth : Nat
  shape : List Index

structure Cell where
  buffer : Buffer
  indices : List Index

/-- Operations and constants are only numbers here, so no theorem can rest on what they do. -/
inductive Expr where
  | index (value : Index)
  | load (cell : Cell)
  | literal (name : Nat)
  | unary (name : Nat) (a : Expr)
  | binary (name : Nat) (a b : Expr)
  | choose (test a b : Expr)

/-- A guarded store fails the run if its value is an error. `id` only names the store. -/
structure Store where
  id : Nat
  target : Cell
  value : Expr
  guarded : Bool

inductive Mode where
  | serial
  /-- Threads or lanes. It updates the `combined` buffers through partial results or atomics. -/
  | parallel (combined : List Nat)
  /-- Vector lanes, where each store reads for all of them before it writes for any. -/
  | inStep

inductive Stmt where
  | skip
  | store (store : Store)
  /-- Stands wherever an `Index.entry` is read, so that its bounds are checked too. -/
  | lookup (cell : Cell)
  | seq (first second : Stmt)
  | when (test : Cond) (body : Stmt)
  | loop (mode : Mode) (start stop : Index) (body : Stmt)

/-! ## Indices and places -/

structure Input where
  size : Nat → Int
  table : Nat → Int → Int → Int

/-- Division rounds down, as Python's does. -/
def Index.eval (input : Input) (loops : List Int) : Index → Int
  | .const value => value
  | .size number => input.size number
  | .var number => loops.getD number 0
  | .add a b => a.eval input loops + b.eval input loops
  | .sub a b => a.eval input loops - b.eval input loops
  | .mul a b => a.eval input loops * b.eval input loops
  | .div a b => (a.eval input loops).fdiv (b.eval input loops)
  | .mod a b => (a.eval input loops).fmod (b.eval input loops)
  | .min a b => Min.min (a.eval input loops) (b.eval input loops)
  | .max a b => Max.max (a.eval input loops) (b.eval input loops)
  | .pick x y a b =>
    if x.eval input loops ≤ y.eval input loops then a.eval input loops else b.eval input loops
  | .entry table row column => input.table table (row.eval input loops) (column.eval input loops)

def Cond.holds (input : Input) (loops : List Int) : Cond → Bool
  | .always => true
  | .never => false
  | .le a b => a.eval input loops ≤ b.eval input loops
  | .and a b => a.holds input loops && b.holds input loops
  | .or a b => a.holds input loops || b.holds input loops

/-- A buffer's id, and a position in it. -/
abbrev Place := Nat × List Int

/-- Each iteration of the loops around a declaration has a buffer of its own. -/
def Cell.position (cell : Cell) : List Index :=
  (List.range cell.buffer.depth).map .var ++ cell.indices

def Cell.place (input : Input) (loops : List Int) (cell : Cell) : Place :=
  (cell.buffer.id, cell.position.map (·.eval input loops))

def Expr.loads : Expr → List Cell
  | .index _ | .literal _ => []
  | .load cell => [cell]
  | .unary _ a => a.loads
  | .binary _ a b => a.loads ++ b.loads
  | .choose test a b => test.loads ++ (a.loads ++ b.loads)

/-! ## Running -/

/-- Any meaning at all for the scalar operations, such as IEEE 754's. -/
structure Scalars (α : Type) where
  ofInt : Int → α
  literal : Nat → α
  unary : Nat → α → α
  binary : Nat → α → α → α
  isTrue : α → Bool
  isError : α → Bool
  /-- What a local holds before it is written. -/
  blank : α

def Expr.eval {α} (input : Input) (scalars : Scalars α) (loops : List Int) (memory : Place → α) :
    Expr → α
  | .index value => scalars.ofInt (value.eval input loops)
  | .load cell => memory (cell.place input loops)
  | .literal name => scalars.literal name
  | .unary name a => scalars.unary name (a.eval input scalars loops memory)
  | .binary name a b =>
    scalars.binary name (a.eval input scalars loops memory) (b.eval input scalars loops memory)
  | .choose test a b =>
    if scalars.isTrue (test.eval input scalars loops memory) then a.eval input scalars loops memory
    else b.eval input scalars loops memory

/-- One store, in one iteration of the loops around it. -/
structure Step where
  store : Store
  loops : List Int

def Step.writes (input : Input) (step : Step) : Place := step.store.target.place input step.loops

def Step.reads (input : Input) (step : Step) : List Place :=
  step.store.value.loads.map (·.place input step.loops)

structure State (α : Type) where
  memory : Place → α
  failed : Bool

def Step.run {α} (input : Input) (scalars : Scalars α) (state : State α) (step : Step) : State α :=
  let value := step.store.value.eval input scalars step.loops state.memory
  { memory := fun place => if place = step.writes input then value else state.memory place
    failed := state.failed || (step.store.guarded && scalars.isError value) }

def run {α} (input : Input) (scalars : Scalars α) (state : State α) (steps : List Step) : State α :=
  steps.foldl (Step.run input scalars) state

/-- Python's `range(start, stop)`. -/
def range (start stop : Int) : List Int :=
  (List.range (stop - start).toNat).map fun (count : Nat) => start + count

/-- The steps in the order in which Python takes them. -/
def Stmt.steps (input : Input) (loops : List Int) : Stmt → List Step
  | .skip | .lookup _ => []
  | .store one => [⟨one, loops⟩]
  | .seq first second => first.steps input loops ++ second.steps input loops
  | .when test body => if test.holds input loops then body.steps input loops else []
  | .loop _ start stop body =>
    (range (start.eval input loops) (stop.eval input loops)).flatMap fun index =>
      body.steps input (loops ++ [index])

/-- The third list interleaves the first two. -/
inductive Shuffle {τ : Type} : List τ → List τ → List τ → Prop
  | nil : Shuffle [] [] []
  | left {a b c} (step) : Shuffle a b c → Shuffle (step :: a) b (step :: c)
  | right {a b c} (step) : Shuffle a b c → Shuffle a (step :: b) (step :: c)

def Mode.MayRun (mode : Mode) (iteration : Int → List Step → Prop) : List Int → List Step → Prop
  | [], steps => steps = []
  | index :: later, steps => ∃ own rest, iteration index own ∧ mode.MayRun iteration later rest ∧
    match mode with
    | .serial | .inStep => steps = own ++ rest
    | .parallel _ => Shuffle own rest steps

/-- Every order of the steps that threads, vector lanes or a GPU could produce. -/
def Stmt.MayRun (input : Input) (loops : List Int) : Stmt → List Step → Prop
  | .skip, steps | .lookup _, steps => steps = []
  | .store one, steps => steps = [⟨one, loops⟩]
  | .seq first second, steps =>
    ∃ a b, first.MayRun input loops a ∧ second.MayRun input loops b ∧ steps = a ++ b
  | .when test body, steps =>
    if test.holds input loops then body.MayRun input loops steps else steps = []
  | .loop mode start stop body, steps =>
    mode.MayRun (fun index => body.MayRun input (loops ++ [index]))
      (range (start.eval input loops) (stop.eval input loops)) steps

/-! ## The claim -/

def Cell.InBounds (input : Input) (loops : List Int) (cell : Cell) : Prop :=
  cell.indices.length = cell.buffer.shape.length ∧
    ∀ axis ∈ cell.indices.zip cell.buffer.shape,
      0 ≤ axis.1.eval input loops ∧ axis.1.eval input loops < axis.2.eval input loops

/-- `a` writes a place that `b` reads or writes. -/
def Step.Disturbs (input : Input) (a b : Step) : Prop :=
  a.writes input = b.writes input ∨ a.writes input ∈ b.reads input

/-- What must hold of a step `a`, and a step `b` of a later iteration. -/
def Mode.Allows (input : Input) (a b : Step) : Mode → Prop
  | .serial => True
  | .parallel combined =>
    (a.Disturbs input b → a.store.target.buffer.id ∈ combined) ∧
    (b.Disturbs input a → b.store.target.buffer.id ∈ combined)
  | .inStep => ¬ a.Disturbs input b ∧ (b.Disturbs input a → a.store.id = b.store.id)

/-- Every access is in bounds, and no loop has a race. -/
def Stmt.Safe (input : Input) (loops : List Int) : Stmt → Prop
  | .skip => True
  | .store one => ∀ cell ∈ one.target :: one.value.loads, cell.InBounds input loops
  | .lookup cell => cell.InBounds input loops
  | .seq first second => first.Safe input loops ∧ second.Safe input loops
  | .when test body => test.holds input loops → body.Safe input loops
  | .loop mode start stop body =>
    let indices := range (start.eval input loops) (stop.eval input loops)
    (∀ i ∈ indices, body.Safe input (loops ++ [i])) ∧
    ∀ i ∈ indices, ∀ j ∈ indices, i < j →
      ∀ a ∈ body.steps input (loops ++ [i]), ∀ b ∈ body.steps input (loops ++ [j]),
        mode.Allows input a b

structure Kernel where
  /-- The ids of the buffers that the caller sees. -/
  arguments : List Nat
  /-- Preconditions and index types. Each holds for every value of its `var`s. -/
  assumes : List Cond
  /-- Binary operations that are taken to be associative and commutative. -/
  reorders : List Nat
  source : Stmt
  scheduled : Stmt

def Kernel.Admits (kernel : Kernel) (input : Input) : Prop :=
  ∀ assumption ∈ kernel.assumes, ∀ values, assumption.holds input values

def Scalars.Reorders {α} (scalars : Scalars α) (name : Nat) : Prop :=
  Std.Associative (scalars.binary name) ∧ Std.Commutative (scalars.binary name)

def Kernel.start {α} (kernel : Kernel) (scalars : Scalars α) (arguments : Place → α) : State α :=
  ⟨fun place => if place.1 ∈ kernel.arguments then arguments place else scalars.blank, false⟩

/-- Some input is admitted. For every such input both programs are safe. However the scheduled one
interleaves, it fails just if the source does, and leaves the same values in the arguments. -/
def Kernel.Correct (kernel : Kernel) : Prop :=
  (∃ input, kernel.Admits input) ∧
  ∀ input, kernel.Admits input →
    kernel.source.Safe input [] ∧ kernel.scheduled.Safe input [] ∧
    ∀ α (scalars : Scalars α), (∀ name ∈ kernel.reorders, scalars.Reorders name) →
      ∀ arguments steps, kernel.scheduled.MayRun input [] steps →
        let start := kernel.start scalars arguments
        let expected := run input scalars start (kernel.source.steps input [])
        let found := run input scalars start steps
        found.failed = expected.failed ∧
          ∀ place : Place, place.1 ∈ kernel.arguments → found.memory place = expected.memory place

end Sureloop
