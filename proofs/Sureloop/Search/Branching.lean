import Sureloop.Search.Simplex

/-!
# What to branch on when a rational point is not whole

Sizes have no upper bound, so branching on an unknown may never end. As in Lenstra's method, the
search branches along the directions in which the constraints are thinnest. Rounding errors here
can only make it slower.
-/
namespace Sureloop.Search

def Linear.negated (form : Linear) : Linear := Linear.addTimes ⟨[], -1⟩ (-1) form

/-- A width that counts as none. -/
private def endless : Int := 2 ^ 20

/-- Each constraint that cannot be met by far, with roughly how far it can. -/
private def widths (constraints : Array Linear) (vertex : Vertex) : Array (Linear × Float) := Id.run do
  let reach (form : Linear) (level : Int) :=
    (vertex.solve (constraints.push { form with constant := form.constant - level }) constraints.size).toOption
  let mut (seen, found) := ([vertex], #[])
  for form in constraints do
    let mut level := seen.foldl (fun most point => max most (point.value form / point.denominator)) 0
    if level ≥ endless then continue
    if let some far := reach form endless then seen := far :: seen; continue
    while (reach form (4 * level + 1)).isSome do level := 4 * level + 1
    found := found.push (form, Float.ofInt (2 * level) + 0.125)
  return found

/-- Gram and Schmidt's description of a basis, and the form that gives each of its coordinates. -/
private structure Basis where
  shares : Array (Array Float)
  squares : Array Float
  forms : Array Linear

private def inner (a b : Array Float) : Float := a.size.fold (fun i _ sum => sum + a[i] * b[i]!) 0

/-- The unit steps, in the metric that makes the constraints' region about round. -/
private def Basis.ofWidths (widths : Array (Linear × Float)) (count : Nat) : Basis := Id.run do
  let mut (orthogonal, basis) := (#[], (⟨#[], #[], #[]⟩ : Basis))
  for unknown in [0:count] do
    let mut step := (widths.map fun (form, width) => Float.ofInt ((form.terms.lookup unknown).getD 0) / width) ++
      (Array.replicate count 0).set! unknown (1 / Float.ofInt endless)
    let mut shares := #[]
    for other in orthogonal, square in basis.squares do
      let share := inner step other / square
      shares := shares.push share
      if share != 0 then step := step.zipWith (· - share * ·) other
    orthogonal := orthogonal.push step
    basis := ⟨basis.shares.push shares, basis.squares.push (inner step step), basis.forms.push ⟨[(unknown, 1)], 0⟩⟩
  return basis

/-- Takes a multiple of step `j` from step `k`. -/
private def Basis.shorten (basis : Basis) (k j : Nat) : Basis :=
  let times := basis.shares[k]![j]!.round
  if times == 0 then basis else
  let other := basis.shares[j]!.push 1
  { basis with
    shares := basis.shares.modify k fun own =>
      other.size.fold (fun i _ own => own.set! i (own[i]! - times * other[i])) own
    forms := basis.forms.set! j (basis.forms[j]!.addTimes times.toInt64.toInt basis.forms[k]!) }

/-- Exchanges step `k` with the one before. -/
private def Basis.exchange (basis : Basis) (k : Nat) : Basis :=
  let (share, before, own) := (basis.shares[k]![k - 1]!, basis.squares[k - 1]!, basis.squares[k]!)
  let square := own + share * share * before
  let back := share * before / square
  { shares := basis.shares.mapIdx fun i row =>
      if i + 1 < k then row else if i + 1 == k then basis.shares[k]!.pop
      else if i == k then basis.shares[k - 1]!.push back
      else let rest := row[k - 1]! - share * row[k]!; (row.set! (k - 1) (row[k]! + back * rest)).set! k rest
    squares := (basis.squares.set! (k - 1) square).set! k (before * own / square)
    forms := basis.forms.swapIfInBounds (k - 1) k }

/-- The reduction of Lenstra, Lenstra and Lovász, from step `k` on. -/
private def Basis.reduce (basis : Basis) (k : Nat) : (fuel : Nat) → Basis
  | 0 => basis
  | fuel + 1 =>
    if k ≥ basis.forms.size then basis else
    let basis := basis.shorten k (k - 1)
    let share := basis.shares[k]![k - 1]!
    if basis.squares[k]! < (0.75 - share * share) * basis.squares[k - 1]!
    then (basis.exchange k).reduce (max (k - 1) 1) fuel
    else ((k - 1).foldRev (fun j _ basis => basis.shorten k j) basis).reduce (k + 1) fuel

/-- Forms that are all whole just at the whole points. Those with the fewest values come first. -/
def Vertex.thinForms (vertex : Vertex) (constraints : Array Linear) : List Linear :=
  let basis := Basis.ofWidths (widths constraints vertex) vertex.numerators.size
  (basis.reduce 1 10000).forms.toList.reverse

/-- For each form that is not whole at the vertex, that it is at least the next whole number. -/
def Vertex.roundedUp (vertex : Vertex) (forms : List Linear) : List Linear :=
  forms.filterMap fun form =>
    let value := vertex.value form
    if value % vertex.denominator == 0 then none
    else some { form with constant := form.constant - value / vertex.denominator - 1 }

/-- One of the forms that lies strictly between two whole numbers wherever the constraints hold. -/
def Vertex.neverWhole (vertex : Vertex) (constraints : Array Linear) (forms : List Linear) : Option Linear :=
  (vertex.roundedUp forms).find? fun form =>
    [form, form.negated].all fun side => !(vertex.solve (constraints.push side) constraints.size).isOk

/-- A hunch's form that is near zero at the vertex and cannot get as far as 1 on that side. This is
much cheaper to find than the thinnest direction. -/
def Vertex.cut (vertex : Vertex) (constraints : Array Linear) (hunches : Array Hunch) :
    Option Linear :=
  hunches.findSome? fun ⟨gap, form⟩ =>
    let value := vertex.value form
    if value == 0 || value.natAbs ≥ vertex.denominator || vertex.value gap != 0 then none else
    let far := Linear.addTimes ⟨[], -1⟩ value.sign form
    if (vertex.solve (constraints.push far) constraints.size).isOk then none else some far

end Sureloop.Search
