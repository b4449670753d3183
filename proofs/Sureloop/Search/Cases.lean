import Sureloop.Arithmetic.Refutation
import Sureloop.Search.Branching

/-! # Splits a condition into cases until the simplex method refutes each -/
namespace Sureloop.Search

/-- A conjunct of the condition that came into focus as number `frame`. The path is backwards. -/
structure Source where
  frame : Nat
  path : List Bool
  deriving Inhabited

inductive Tree where
  | absurd (source : Source)
  | sum (terms : List (Source × Nat))
  | cases (source : Source) (frame : Nat) (left right : Tree)
  | split (form : Linear) (frame : Nat) (negative otherwise : Tree)
  deriving Inhabited

/-- `frames` has a bit for each one that the tree uses. -/
structure Found where
  tree : Tree
  frames : Nat
  deriving Inhabited

inductive Failure where
  | counterexample (values : Array Int)
  | tooHard

structure Node where
  constraints : Array Linear := #[]
  sources : Array Source := #[]
  choices : List (Source × Form × Form) := []
  thin : Option (List Linear) := none
  hunches : Array Hunch

def nodeLimit := 3000

/-- Nodes are counted, so that the search gives up at the same point on every machine. A form that
was worth branching on in one case usually is in the next. -/
structure Progress where
  nodes : Nat := 0
  useful : List Linear := []

abbrev Searching := StateT Progress (Except Failure)

private def Node.assume (node : Node) (source : Source) : Form → Except Found Node
  | .always => .ok node
  | .never => .error ⟨.absurd source, 1 <<< source.frame⟩
  | .holds form =>
    if !form.terms.isEmpty then
      .ok { node with constraints := node.constraints.push form, sources := node.sources.push source }
    else if form.constant < 0 then .error ⟨.sum [(source, 1)], 1 <<< source.frame⟩ else .ok node
  | .and a b => do
    let node ← node.assume { source with path := true :: source.path } b
    node.assume { source with path := false :: source.path } a
  | .or a b => .ok { node with choices := (source, a, b) :: node.choices }

private def Vertex.satisfies (vertex : Vertex) : Form → Bool
  | .always => true
  | .never => false
  | .holds form => vertex.value form ≥ 0
  | .and a b => vertex.satisfies a && vertex.satisfies b
  | .or a b => vertex.satisfies a || vertex.satisfies b

/-- A case whose proof does not use it proves the other case too. -/
@[inline] private def both (frame uses : Nat) (join : Tree → Tree → Tree)
    (left right : Unit → Searching Found) : Searching Found := do
  let left ← left ()
  unless left.frames.testBit frame do return left
  let right ← right ()
  unless right.frames.testBit frame do return right
  return ⟨join left.tree right.tree, ((left.frames ||| right.frames) ^^^ (1 <<< frame)) ||| uses⟩

mutual

private partial def enter (node : Node) (vertex : Vertex) (frame : Nat) (form : Form) : Searching Found :=
  match node.assume ⟨frame, []⟩ form with
  | .error found => pure found
  | .ok inner => explore inner vertex node.constraints.size (frame + 1)

private partial def explore (node : Node) (vertex : Vertex) (checked frame : Nat) : Searching Found := do
  let progress ← getModify fun progress => { progress with nodes := progress.nodes + 1 }
  if progress.nodes > nodeLimit then throw .tooHard
  match vertex.solve node.constraints checked with
  | .error multipliers =>
    let terms := multipliers.map fun (number, times) => (node.sources[number]!, times)
    return ⟨.sum terms, terms.foldl (fun frames term => frames ||| 1 <<< term.1.frame) 0⟩
  | .ok vertex =>
    let choose (number : Nat) :=
      let (source, a, b) := node.choices[number]!
      let node := { node with choices := node.choices.eraseIdx number, thin := none }
      both frame (1 <<< source.frame) (.cases source frame)
        (fun _ => enter node vertex frame a) (fun _ => enter node vertex frame b)
    let branch (node : Node) (form : Linear) :=
      both frame 0 (.split form frame) (fun _ => enter node vertex frame (.holds form.negated))
        (fun _ => enter node vertex frame (.holds form))
    if let some form := vertex.neverWhole node.constraints progress.useful then
      return ← branch node form
    if let some form := vertex.cut node.constraints node.hunches then return ← branch node form
    if let some number := node.choices.findIdx? fun (_, a, b) => !vertex.satisfies (.or a b) then
      return ← choose number
    if vertex.denominator == 1 then throw (.counterexample vertex.numerators)
    let forms := match node.thin with | some forms => forms | none => vertex.thinForms node.constraints
    if let some form := vertex.neverWhole node.constraints forms then
      set { ← get with useful := (form :: progress.useful).take 4 }
      return ← branch node form
    let form :: _ := vertex.roundedUp forms | throw .tooHard
    branch { node with thin := forms } form

end

private def Source.pathIn (source : Source) (frames : List Nat) : Path :=
  let inner := source.path.foldl (fun rest isRight => if isRight then .right rest else .left rest) .here
  Nat.repeat .right (frames.idxOf source.frame) (.left inner)

private def Linear.index (unknowns : Array Index) (form : Linear) : Index :=
  form.terms.foldl (init := .const form.constant) fun sum (unknown, factor) =>
    .add (.mul (.const factor) (unknowns.getD unknown (.const 0))) sum

/-- `frames` has the numbers of the focus and of what else the checker knows, in its order. -/
private def Tree.refutation (unknowns : Array Index) (atoms : List Index) (frames : List Nat) :
    Tree → Refutation
  | .absurd source => .focus (source.pathIn frames) .absurd
  | .sum terms => .sum atoms <|
    terms.foldl (fun rest (source, times) => .add times (source.pathIn frames) rest) .nil
  | .cases source frame left right =>
    let isInFocus := source.path.isEmpty && frames.head? == source.frame
    let inner := frame :: if isInFocus then frames.tail else frames
    let cases := Refutation.cases (left.refutation unknowns atoms inner) (right.refutation unknowns atoms inner)
    if isInFocus then cases else .focus (source.pathIn frames) cases
  | .split form frame negative otherwise => .split (form.index unknowns)
    (negative.refutation unknowns atoms (frame :: frames))
    (otherwise.refutation unknowns atoms (frame :: frames))

/-- Most pairs of stores share no buffer, which shows in the first conjunct. -/
private def byShape : Cond → Option Refutation
  | .never => some .absurd
  | .and a _ => (byShape a).map (.focus (.left (.left .here)))
  | .or a b => return .cases (← byShape a) (← byShape b)
  | _ => none

/-- A failure comes with the terms that a counterexample gives values to. -/
def refute (assumes : List Cond) (cond : Cond) : Except (Failure × Array Index) Refutation := do
  if let some plain := byShape cond then return plain
  let read : Numbering _ := do return (← Form.of cond, ← factsFor assumes, ← hunches)
  let ((form, facts, hunches), unknowns) := read.run #[]
  let numbered := facts.toList.zipIdx
  let start := numbered.foldlM (init := ({ hunches } : Node)) fun node ((_, form), frame) =>
    node.assume ⟨frame, []⟩ form
  let search : Searching Found := match start >>= (·.assume ⟨facts.size, []⟩ form) with
    | .error found => pure found
    | .ok node => explore node (.origin unknowns.size) 0 (facts.size + 1)
  let (found, _) ← (search.run {}).mapError (·, unknowns)
  let used := numbered.filter (found.frames.testBit ·.2)
  let atoms := unknowns.toList.filter fun | .var _ | .size _ => false | _ => true
  let proof := found.tree.refutation unknowns atoms (used.reverse.map (·.2) ++ [facts.size])
  return used.foldr (fun ((fact, _), _) => .recall fact) proof

end Sureloop.Search
