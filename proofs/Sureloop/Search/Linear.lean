import Sureloop.Arithmetic.Facts

/-! # Conditions as linear inequalities in numbered unknowns. Nothing in `Search` is trusted. -/
namespace Sureloop.Search

/-- As a constraint, it says that the form is not negative. -/
structure Linear where
  terms : List (Nat × Int)
  constant : Int
  deriving Inhabited

private def addTerm (unknown : Nat) (factor : Int) : List (Nat × Int) → List (Nat × Int)
  | [] => if factor == 0 then [] else [(unknown, factor)]
  | term :: rest =>
    if term.1 != unknown then term :: addTerm unknown factor rest
    else if term.2 + factor == 0 then rest else (unknown, term.2 + factor) :: rest

def Linear.addTimes (a : Linear) (factor : Int) (b : Linear) : Linear :=
  ⟨b.terms.foldl (fun terms term => addTerm term.1 (factor * term.2) terms) a.terms,
    a.constant + factor * b.constant⟩

/-- The shape of a `Cond`, so that one path leads through both. -/
inductive Form where
  | always | never | holds (form : Linear) | and (a b : Form) | or (a b : Form)
  deriving Inhabited

/-- The terms that the unknowns stand for. -/
abbrev Numbering := StateM (Array Index)

private def addIndex (factor : Int) (sum : Linear) : Index → Numbering Linear
  | .const value => pure { sum with constant := sum.constant + factor * value }
  | .add a b => do addIndex factor (← addIndex factor sum a) b
  | .sub a b => do addIndex (-factor) (← addIndex factor sum a) b
  | .mul (.const k) a => addIndex (factor * k) sum a
  | term => fun known => match known.findIdx? term.same with
    | some unknown => ({ sum with terms := addTerm unknown factor sum.terms }, known)
    | none => ({ sum with terms := addTerm known.size factor sum.terms }, known.push term)

def Form.of : Cond → Numbering Form
  | .always => pure .always
  | .never => pure .never
  | .le a b => return .holds (← addIndex (-1) (← addIndex 1 ⟨[], 0⟩ b) a)
  | .and a b => return .and (← of a) (← of b)
  | .or a b => return .or (← of a) (← of b)

/-- A form that rounding should make zero, where `gap` is zero. -/
structure Hunch where
  gap : Linear
  form : Linear

/-- The summands that are plainly multiples of `k`, divided by it. -/
private def wholePart (k : Int) : Index → Index
  | .add a b => .add (wholePart k a) (wholePart k b)
  | .sub a b => .sub (wholePart k a) (wholePart k b)
  | .mul (.const factor) a => if factor % k == 0 then .mul (.const (factor / k)) a else .const 0
  | _ => .const 0

/-- Equal numbers have equal quotients, and the low digits of a number do not reach its quotient. -/
def hunches : Numbering (Array Hunch) := do
  let quotients := (← get).toList.reverse.filterMap fun
    | term@(.div a (.const k)) => some (term, a, k)
    | _ => none
  let difference (a b : Index) := addIndex 1 ⟨[], 0⟩ (.sub a b)
  let mut found := #[]
  for ((term, a, k), count) in quotients.zipIdx do
    let form ← difference term (wholePart k a)
    if form.terms.length > 1 then found := found.push ⟨⟨[], 0⟩, form⟩
    for (other, b, l) in quotients.take count do
      if k == l then found := found.push ⟨← difference a b, ← difference term other⟩
  return found

private def entriesIn : Index → List Index
  | term@(.entry ..) => [term]
  | .add a b | .sub a b | .mul a b => entriesIn a ++ entriesIn b
  | _ => []

/-- The table entries whose indices are an assumption's variables. -/
private def patterns : Cond → List Index
  | .le a b => (entriesIn a ++ entriesIn b).filter (· matches .entry _ (.var _) _)
  | .and a b | .or a b => (patterns a ++ patterns b).eraseDupsBy Index.same
  | _ => []

/-- Every way to match each pattern with a known term. -/
private def instances (known : List Index) : List Index → List (List Index)
  | [] => [[]]
  | pattern :: rest => (instances known rest).flatMap fun values => known.filterMap fun term =>
    let bind (values : List Index) : Index → Index → List Index
      | .var number, value => (values.rightpad (number + 1) (.const 0)).set number value
      | _, _ => values
    match pattern, term with
    | .entry own i j, .entry table row column =>
      if own == table then bind (bind values i row) j column else none
    | _, _ => none

/-- The facts that bear on the terms met so far, and on those that they bring in. -/
def factsFor (assumes : List Cond) : Numbering (Array (Fact × Form)) := do
  let mut facts := #[]
  let note (facts : Array (Fact × Form)) (fact : Fact) : Numbering _ := do
    let form ← Form.of (fact.cond assumes)
    return if form matches .always then facts else facts.push (fact, form)
  let (plain, general) := assumes.zipIdx.partition (patterns ·.1 |>.isEmpty)
  for (_, number) in plain do facts ← note facts (.assumption number [])
  let mut done := 0
  for isLastRound in [false, true] do
    while done < (← get).size do
      let term := (← get).getD done (.const 0)
      facts ← note facts (.meaning term)
      -- Two entries are known to be equal only if what indexes them is known too.
      if let .entry _ row column := term then discard (Form.of (.le row column))
      done := done + 1
    unless isLastRound do
      for (assumption, number) in general do
        for values in instances (← get).toList (patterns assumption) do
          facts ← note facts (.assumption number values)
  let opaqueTerms := (← get).toList.filter fun
    | .div _ (.const _) | .mod _ (.const _) => false
    | .entry .. | .mul .. | .div .. | .mod .. => true
    | _ => false
  -- A reshape's divisor is seldom spelled as its row's length is.
  let divides := opaqueTerms.any (· matches .div ..)
  for (left, count) in opaqueTerms.zipIdx do
    for right in opaqueTerms.take count do facts ← note facts (.congruence left right)
    for right in opaqueTerms do
      if let (.mul a length, .mul b other) := (left, right) then
        if !a.same b && (length.same other || divides) then facts ← note facts (.scaling a b length other)
  return facts

end Sureloop.Search
