/-!
# What a certificate claims

This is the only Lean that you need to read and believe. It defines a small language of loops and
stores, and what running it means. Each certificate proves `Kernel.Correct`, and one that bounds a
rounding error also proves `Kernel.Rounds`. Theorems on single statements use `Steps.Compute`.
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
  choose : α → α → α → α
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
    scalars.choose (test.eval input scalars loops memory) (a.eval input scalars loops memory)
      (b.eval input scalars loops memory)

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

/-! ## Formulas

A run on formulas records how each value is computed. It asks nothing of the machine's arithmetic.
-/

inductive Formula where
  /-- What the caller passed there. -/
  | argument (place : Place)
  | blank
  | ofInt (value : Int)
  | literal (name : Nat)
  | unary (name : Nat) (a : Formula)
  | binary (name : Nat) (a b : Formula)
  | choose (test a b : Formula)

def formulas (isError : Formula → Bool) : Scalars Formula :=
  ⟨.ofInt, .literal, .unary, .binary, .choose, isError, .blank⟩

/-- They differ only in the order and the bracketing of the operations in `reorders`. The two rules
for `choose` hold on any machine, and let a sum have steps that a test may skip. -/
inductive Rearranges (reorders : List Nat) : Formula → Formula → Prop
  | refl (a) : Rearranges reorders a a
  | symm {a b} : Rearranges reorders a b → Rearranges reorders b a
  | trans {a b c} : Rearranges reorders a b → Rearranges reorders b c → Rearranges reorders a c
  | unary (name) {a b} : Rearranges reorders a b → Rearranges reorders (.unary name a) (.unary name b)
  | binary (name) {a b c d} : Rearranges reorders a c → Rearranges reorders b d →
    Rearranges reorders (.binary name a b) (.binary name c d)
  | choose {s t a b c d} : Rearranges reorders s t → Rearranges reorders a c →
    Rearranges reorders b d → Rearranges reorders (.choose s a b) (.choose t c d)
  | comm {name} (a b) : name ∈ reorders → Rearranges reorders (.binary name a b) (.binary name b a)
  | assoc {name} (a b c) : name ∈ reorders →
    Rearranges reorders (.binary name (.binary name a b) c) (.binary name a (.binary name b c))
  | distribute {name} (t a b c) : name ∈ reorders → Rearranges reorders
    (.binary name (.choose t a b) c) (.choose t (.binary name a c) (.binary name b c))
  | interchange (s t a b c d) : Rearranges reorders
    (.choose s (.choose t a b) (.choose t c d)) (.choose t (.choose s a c) (.choose s b d))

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
  /-- The ids of the buffers that the caller sees, and of any others that are compared too. -/
  arguments : List Nat
  /-- Preconditions and index types. Each holds for every value of its `var`s. -/
  assumes : List Cond
  /-- Binary operations whose order the source leaves open. -/
  reorders : List Nat
  source : Stmt
  scheduled : Stmt

def Kernel.Admits (kernel : Kernel) (input : Input) : Prop :=
  ∀ assumption ∈ kernel.assumes, ∀ values, assumption.holds input values

def Kernel.start {α} (kernel : Kernel) (scalars : Scalars α) (arguments : Place → α) : State α :=
  ⟨fun place => if place.1 ∈ kernel.arguments then arguments place else scalars.blank, false⟩

def Kernel.outcome (kernel : Kernel) (input : Input) (isError : Formula → Bool) (steps : List Step) :
    State Formula :=
  run input (formulas isError) (kernel.start (formulas isError) .argument) steps

/-- Some input is admitted. For every such input both programs are safe. However the scheduled one
interleaves, it leaves in each argument a rearrangement of the source's formula. Its guards test
rearrangements of what the source's test, so whatever counts as an error, both fail or neither. -/
def Kernel.Correct (kernel : Kernel) : Prop :=
  (∃ input, kernel.Admits input) ∧
  ∀ input, kernel.Admits input →
    kernel.source.Safe input [] ∧ kernel.scheduled.Safe input [] ∧
    ∀ isError, (∀ a b, Rearranges kernel.reorders a b → isError a = isError b) →
      ∀ steps, kernel.scheduled.MayRun input [] steps →
        let expected := kernel.outcome input isError (kernel.source.steps input [])
        let found := kernel.outcome input isError steps
        found.failed = expected.failed ∧ ∀ place : Place, place.1 ∈ kernel.arguments →
          Rearranges kernel.reorders (found.memory place) (expected.memory place)

/-! ## Rounding -/

/-- What an operation on floats stands for. `widen` is exact, and `narrow` rounds. -/
inductive Meaning where
  | add | sub | mul | div | max | min | neg | abs | widen | narrow | other
  deriving DecidableEq

structure Arithmetic where
  meaning : Nat → Meaning
  /-- Binary operations that may be reordered or fused, so that their bits are not fixed. -/
  loose : List Nat

/-- One call on one machine, with each value as a rational number. -/
structure Machine extends Arithmetic where
  scalars : Scalars Rat
  arguments : Place → Rat
  /-- The unit roundoff, such as 2⁻⁵³. -/
  unit : Rat
  /-- The least positive float that has not underflowed, such as 2⁻¹⁰²². -/
  tiny : Rat

/-- What the machine computes, if no order can change that. A test holds if it is not zero. -/
def Formula.fixed (m : Machine) : Formula → Option Rat
  | .argument place => m.arguments place
  | .blank => m.scalars.blank
  | .ofInt value => m.scalars.ofInt value
  | .literal name => m.scalars.literal name
  | .unary name a => (a.fixed m).map (m.scalars.unary name)
  | .binary name a b => if name ∈ m.loose then none else
    (a.fixed m).bind fun x => (b.fixed m).map (m.scalars.binary name x)
  | .choose test a b => (test.fixed m).bind fun t => if t ≠ 0 then a.fixed m else b.fixed m

/-- The value with no rounding, and its magnitude: the same with every term made positive, and
`tiny` added wherever one may underflow. Tests, divisors and `other` operations are taken as the
machine computes them, so there is neither unless they are fixed. -/
def Formula.exact (m : Machine) : Formula → Option (Rat × Rat)
  | .unary name a => match m.meaning name with
    | .neg => (a.exact m).map fun (x, size) => (-x, size)
    | .abs => (a.exact m).map fun (x, size) => (x.abs, size)
    | .widen => a.exact m
    | .narrow => (a.exact m).map fun (x, size) => (x, size + m.tiny)
    | _ => ((unary name a).fixed m).map fun x => (x, x.abs)
  | .binary name a b =>
    let both join := (a.exact m).bind fun x => (b.exact m).map (join x)
    match m.meaning name with
    | .add => both fun (x, s) (y, t) => (x + y, s + t)
    | .sub => both fun (x, s) (y, t) => (x - y, s + t)
    | .mul => both fun (x, s) (y, t) => (x * y, s * t + m.tiny)
    | .max => both fun (x, s) (y, t) => (max x y, max s t)
    | .min => both fun (x, s) (y, t) => (min x y, max s t)
    | .div => (a.exact m).bind fun (x, s) => (b.fixed m).map fun y => (x * y⁻¹, s * y⁻¹.abs + m.tiny)
    | _ => ((binary name a b).fixed m).map fun x => (x, x.abs)
  | .choose test a b => (test.fixed m).bind fun t => if t ≠ 0 then a.exact m else b.exact m
  | leaf => (leaf.fixed m).map fun x => (x, x.abs)

/-- IEEE 754's rounding to nearest keeps to this unless it overflows. A sum has no `slack`, since
one that underflows is exact. -/
def Machine.Rounds (m : Machine) (exact slack result : Rat) : Prop :=
  (result - exact).abs ≤ m.unit * (exact.abs + slack)

/-- What floats may give, if nothing overflows. No operation has to round, so a product may be
fused into a sum. Whatever is not fixed and has no rule here may give anything. -/
def Formula.MayGive (m : Machine) : Formula → Rat → Prop
  | .unary name a, r => match m.meaning name with
    | .neg => ∃ x, a.MayGive m x ∧ r = -x
    | .abs => ∃ x, a.MayGive m x ∧ r = x.abs
    | .widen => a.MayGive m r
    | .narrow => ∃ x, a.MayGive m x ∧ m.Rounds x m.tiny r
    | _ => ∀ x ∈ (unary name a).fixed m, r = x
  | .binary name a b, r =>
    let both (rule : Rat → Rat → Prop) := ∃ x y, a.MayGive m x ∧ b.MayGive m y ∧ rule x y
    match m.meaning name with
    | .add => both fun x y => m.Rounds (x + y) 0 r
    | .sub => both fun x y => m.Rounds (x - y) 0 r
    | .mul => both fun x y => m.Rounds (x * y) m.tiny r
    | .max => both fun x y => r = max x y
    | .min => both fun x y => r = min x y
    | .div => ∀ y ∈ b.fixed m, ∃ x, a.MayGive m x ∧ m.Rounds (x * y⁻¹) m.tiny r
    | _ => ∀ x ∈ (binary name a b).fixed m, r = x
  | .choose test a b, r => ∀ t ∈ test.fixed m, if t ≠ 0 then a.MayGive m r else b.MayGive m r
  | leaf, r => ∀ x ∈ leaf.fixed m, r = x

/-- What a variable of a bound stands for. -/
inductive Count where
  | iterations (start stop : Index)
  /-- How often this store writes to one place. -/
  | writes (store : Nat)

def Count.AtMost (input : Input) (steps : List Step) (most : Nat) : Count → Prop
  | .iterations start stop => ∀ loops, stop.eval input loops - start.eval input loops ≤ most
  | .writes store => ∀ place,
    steps.countP (fun step => step.store.id = store ∧ step.writes input = place) ≤ most

/-- A sum of products of variables, which go by their numbers. -/
abbrev Polynomial := List (List Nat)

def Polynomial.eval (values : Nat → Nat) (polynomial : Polynomial) : Nat :=
  (polynomial.map fun factors => (factors.map values).prod).sum

/-- Take any cell of the buffer, and any rearrangement of the source's formula for it. Whatever
floats give for that is within `(1 + unit) ^ roundings - 1` magnitudes of the exact value. -/
def Kernel.Rounds (kernel : Kernel) (arithmetic : Arithmetic) (counts : List Count) (buffer : Nat)
    (roundings : Polynomial) : Prop :=
  ∀ input (most : Nat → Nat), let steps := kernel.source.steps input []
    (∀ number, ∀ count ∈ counts[number]?, Count.AtMost input steps (most number) count) →
    ∀ m : Machine, m.toArithmetic = arithmetic → 0 ≤ m.unit → 0 ≤ m.tiny → ∀ isError position,
      let expected := (kernel.outcome input isError steps).memory (buffer, position)
      ∃ exact magnitude, expected.exact m = some (exact, magnitude) ∧
        ∀ found result, Rearranges kernel.reorders found expected → found.MayGive m result →
          (result - exact).abs ≤ ((1 + m.unit) ^ roundings.eval most - 1) * magnitude

/-! ## Single statements -/
namespace Lowering

inductive Failure where
  /-- A guard stops the run with an error. -/
  | raised
  | outOfBounds
  deriving DecidableEq

/-- An expression. `select` evaluates only the side that it takes. -/
inductive Term where
  | var (name : Nat) | bool (value : Bool) | apply (name : Nat) (a b : Term)
  | select (test a b : Term)
  | bind (name : Nat) (value body : Term)
  | require (why : Failure) (test body : Term)

inductive Steps where
  | skip | assign (name : Nat) (value : Term) | seq (first second : Steps)
  | branch (test : Term) (yes no : Steps)

/-- Any meaning at all for the operations. Loads, and their tests of bounds, are among those. -/
structure Meaning (α : Type) where
  apply : Nat → α → α → α
  ofBool : Bool → α
  isTrue : α → Bool
  isTrue_ofBool (value) : isTrue (ofBool value) = value

def assign {α : Type} (names : Nat → α) (name : Nat) (value : α) (other : Nat) : α :=
  if other = name then value else names other

def Term.eval {α} (meaning : Meaning α) (names : Nat → α) : Term → Except Failure α
  | .var name => .ok (names name)
  | .bool value => .ok (meaning.ofBool value)
  | .apply name a b =>
    (a.eval meaning names).bind fun x => (b.eval meaning names).bind fun y => .ok (meaning.apply name x y)
  | .select test a b => (test.eval meaning names).bind fun x =>
    if meaning.isTrue x then a.eval meaning names else b.eval meaning names
  | .bind name value body =>
    (value.eval meaning names).bind fun x => body.eval meaning (assign names name x)
  | .require why test body => (test.eval meaning names).bind fun x =>
    if meaning.isTrue x then body.eval meaning names else .error why

def Steps.run {α} (meaning : Meaning α) (names : Nat → α) : Steps → Except Failure (Nat → α)
  | .skip => .ok names
  | .assign name value => (value.eval meaning names).bind fun x => .ok (Lowering.assign names name x)
  | .seq first second => (first.run meaning names).bind fun later => second.run meaning later
  | .branch test yes no => (test.eval meaning names).bind fun x =>
    if meaning.isTrue x then yes.run meaning names else no.run meaning names

/-- Unless the source reads out of bounds, the steps and then `result` give its value or its error. -/
def Steps.Compute (steps : Steps) (result source : Term) : Prop :=
  ∀ (α : Type) (meaning : Meaning α) (names : Nat → α), source.eval meaning names ≠ .error .outOfBounds →
    (steps.run meaning names).bind (result.eval meaning) = source.eval meaning names

end Lowering

end Sureloop
