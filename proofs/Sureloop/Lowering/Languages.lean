import Sureloop.Semantics

/-!
# The three languages of lowering

An `Expr` becomes a `Scoped` statement, and that becomes a `Named` one. In each, `none` is failure.
-/
namespace Sureloop.Lowering

variable {α ν : Type}

/-- Any meaning at all for the scalar operations, and any contents of the arrays. -/
structure World (α : Type) where
  ofInt : Int → α
  toInt : α → Int
  ofBool : Bool → α
  isTrue : α → Bool
  literal : Nat → α
  unary : Nat → α → α
  binary : Nat → α → α → α
  /-- An array's element, or `none` if it is out of bounds or unwritten. -/
  read : Nat → α → Option α
  /-- What a new local holds: `none` as in the IR, or a zero as in C++. -/
  fresh : Option α

/-! ## Expressions -/

inductive Expr where
  /-- A loop's index. The outermost loop is number 0. -/
  | index (number : Nat)
  | literal (name : Nat)
  | bool (value : Bool)
  | read (array : Nat) (position : Expr)
  | unary (name : Nat) (a : Expr)
  | binary (name : Nat) (a b : Expr)
  /-- Fails unless the binary operation `test` is true of the operands. -/
  | guarded (test name : Nat) (a b : Expr)
  /-- Evaluates only the side that it takes. -/
  | select (test a b : Expr)
  /-- Folds `term` into `first` with a binary operation. `term` has one more loop around it. -/
  | fold (name : Nat) (start stop first term : Expr)

/-- Python's `a and b`. -/
def Expr.both (a b : Expr) : Expr := .select a b (.bool false)

/-- Python's `a or b`. -/
def Expr.either (a b : Expr) : Expr := .select a (.bool true) b

def Expr.eval (world : World α) (loops : List Int) : Expr → Option α
  | .index number => loops[number]?.map world.ofInt
  | .literal name => some (world.literal name)
  | .bool value => some (world.ofBool value)
  | .read array position => (position.eval world loops).bind (world.read array)
  | .unary name a => (a.eval world loops).map (world.unary name)
  | .binary name a b =>
    (a.eval world loops).bind fun x => (b.eval world loops).map (world.binary name x)
  | .guarded test name a b =>
    (a.eval world loops).bind fun x => (b.eval world loops).bind fun y =>
      if world.isTrue (world.binary test x y) then some (world.binary name x y) else none
  | .select test a b =>
    (test.eval world loops).bind fun x =>
      if world.isTrue x then a.eval world loops else b.eval world loops
  | .fold name start stop first term =>
    (start.eval world loops).bind fun low => (stop.eval world loops).bind fun high =>
      (first.eval world loops).bind fun value =>
        (range (world.toInt low) (world.toInt high)).foldlM
          (fun total i => (term.eval world (loops ++ [i])).map (world.binary name total)) value

/-! ## What is left of an expression in a statement -/

/-- It has no guards and no loops. Its variables are of type `ν`. -/
inductive Term (ν : Type) where
  | var (name : ν)
  /-- Stands for a variable that was not in scope. It fails. -/
  | unbound
  | literal (name : Nat)
  | bool (value : Bool)
  | read (array : Nat) (position : Term ν)
  | unary (name : Nat) (a : Term ν)
  | binary (name : Nat) (a b : Term ν)
  | select (test a b : Term ν)

def Term.eval (world : World α) (get : ν → Option α) : Term ν → Option α
  | .var name => get name
  | .unbound => none
  | .literal name => some (world.literal name)
  | .bool value => some (world.ofBool value)
  | .read array position => (position.eval world get).bind (world.read array)
  | .unary name a => (a.eval world get).map (world.unary name)
  | .binary name a b =>
    (a.eval world get).bind fun x => (b.eval world get).map (world.binary name x)
  | .select test a b =>
    (test.eval world get).bind fun x =>
      if world.isTrue x then a.eval world get else b.eval world get

/-- The variable at some position of a scope. -/
def Term.lookup (scope : List ν) (position : Nat) : Term ν :=
  (scope[position]?.map .var).getD .unbound

/-! ## Scoped statements -/

/-- The variables in scope, outermost first. `none` is unwritten. -/
abbrev Stack (α : Type) := List (Option α)

def Stack.read (stack : Stack α) (slot : Nat) : Option α := stack[slot]?.join

/-- A variable is its slot in the stack. `bind`, `declare` and `loop` add one for their body. -/
inductive Scoped where
  | assign (slot : Nat) (value : Term Nat)
  | check (test : Term Nat)
  | seq (first second : Scoped)
  | branch (test : Term Nat) (yes no : Scoped)
  | bind (value : Term Nat) (body : Scoped)
  | declare (body : Scoped)
  | loop (start stop : Term Nat) (body : Scoped)

def Scoped.run (world : World α) : Scoped → Stack α → Option (Stack α)
  | .assign slot value, stack =>
    if slot < stack.length then (value.eval world stack.read).map (stack.set slot <| some ·)
    else none
  | .check test, stack =>
    (test.eval world stack.read).bind fun x => if world.isTrue x then some stack else none
  | .seq first second, stack => (first.run world stack).bind (second.run world)
  | .branch test yes no, stack =>
    (test.eval world stack.read).bind fun x =>
      if world.isTrue x then yes.run world stack else no.run world stack
  | .bind value body, stack =>
    (value.eval world stack.read).bind fun x =>
      (body.run world (stack ++ [some x])).map (·.dropLast)
  | .declare body, stack => (body.run world (stack ++ [world.fresh])).map (·.dropLast)
  | .loop start stop body, stack =>
    (start.eval world stack.read).bind fun low => (stop.eval world stack.read).bind fun high =>
      (range (world.toInt low) (world.toInt high)).foldlM
        (fun stack i => (body.run world (stack ++ [some (world.ofInt i)])).map (·.dropLast)) stack

/-! ## Named statements -/

/-- One flat store. Reading a name that is not set fails. -/
abbrev Variables (ν α : Type) := ν → Option α

def Variables.set [DecidableEq ν] (store : Variables ν α) (name : ν) (value : Option α) :
    Variables ν α :=
  fun other => if other = name then value else store other

/-- Nothing ever goes out of scope. -/
inductive Named (ν : Type) where
  | assign (name : ν) (value : Term ν)
  | check (test : Term ν)
  | seq (first second : Named ν)
  | branch (test : Term ν) (yes no : Named ν)
  | declare (name : ν)
  | loop (index : ν) (start stop : Term ν) (body : Named ν)

def Named.run [DecidableEq ν] (world : World α) : Named ν → Variables ν α → Option (Variables ν α)
  | .assign name value, store => (value.eval world store).map (store.set name <| some ·)
  | .check test, store =>
    (test.eval world store).bind fun x => if world.isTrue x then some store else none
  | .seq first second, store => (first.run world store).bind (second.run world)
  | .branch test yes no, store =>
    (test.eval world store).bind fun x =>
      if world.isTrue x then yes.run world store else no.run world store
  | .declare name, store => some (store.set name world.fresh)
  | .loop index start stop body, store =>
    (start.eval world store).bind fun low => (stop.eval world store).bind fun high =>
      (range (world.toInt low) (world.toInt high)).foldlM
        (fun store i => body.run world (store.set index (some (world.ofInt i)))) store

end Sureloop.Lowering
