import Sureloop.Semantics

/-! # Runs the trusted semantics on NumPy's integers. `none` is an error. -/
namespace Sureloop.Integers

/-- A result outside its type's range is an error if it `raises`, and otherwise wraps. -/
structure Operation where
  name : String
  raises : Bool
  lowest : Int
  highest : Int
  deriving Inhabited

def Operation.fit (op : Operation) (value : Int) : Option Int :=
  if op.lowest ≤ value ∧ value ≤ op.highest then value
  else if op.raises then none
  else if op.highest = 1 then some 1
  else some (op.lowest + (value - op.lowest) % (op.highest - op.lowest + 1))

def bitwise (f : BitVec 128 → BitVec 128 → BitVec 128) (a b : Int) : Int :=
  (f (.ofInt _ a) (.ofInt _ b)).toInt

def ofBool (test : Bool) : Int := if test then 1 else 0

def Operation.unary (op : Operation) (a : Int) : Option Int :=
  match op.name with
  | "neg" => op.fit (-a)
  | "abs" => op.fit a.natAbs
  | "not" => ofBool (a = 0)
  | "cast" | "join" => op.fit a
  | "nonzero" => if op.raises ∧ a = 0 then none else a
  | name => panic! s!"no operation {name}"

def Operation.binary (op : Operation) (a b : Int) : Option Int :=
  match op.name with
  | "add" => op.fit (a + b)
  | "sub" => op.fit (a - b)
  | "mul" => op.fit (a * b)
  | "floordiv" => op.fit (a.fdiv b)
  | "mod" => op.fit (a.fmod b)
  | "min" | "minimum" => min a b
  | "max" | "maximum" => max a b
  | "and" => bitwise (· &&& ·) a b
  | "or" => bitwise (· ||| ·) a b
  | "xor" => bitwise (· ^^^ ·) a b
  | "shr" => a >>> b.toNat
  | "lt" => ofBool (a < b)
  | "le" => ofBool (a ≤ b)
  | "gt" => ofBool (a > b)
  | "ge" => ofBool (a ≥ b)
  | "eq" => ofBool (a = b)
  | "ne" => ofBool (a ≠ b)
  | "at_least" => if op.raises ∧ a < b then none else a
  | "at_most" => if op.raises ∧ a > b then none else a
  | name => panic! s!"no operation {name}"

/-- A literal's value is its `lowest`. -/
def scalars (operations : Array Operation) : Scalars (Option Int) where
  ofInt := some
  literal name := if operations[name]!.raises then none else operations[name]!.lowest
  unary name a := a.bind operations[name]!.unary
  binary name a b := do operations[name]!.binary (← a) (← b)
  choose test a b := if test != some 0 then a else b
  isError := Option.isNone
  blank := none

/-- Prints `failed`, or else what each of the places holds at the end. -/
def report (operations : Array Operation) (sizes : List Int) (tables : List (List Int))
    (memory : List (Place × Int)) (program : Stmt) : IO Unit :=
  let input : Input := ⟨(sizes.getD · 0), fun table row _ => tables[table]![row.toNat]!⟩
  let state := run input (scalars operations) ⟨(memory.lookup ·), false⟩ (program.steps input [])
  let shown (place : Place) := ((state.memory place).map toString).getD "blank"
  IO.println <| if state.failed then "failed" else " ".intercalate (memory.map (shown ·.1))

end Sureloop.Integers
