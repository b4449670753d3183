import Sureloop.Search.Linear

/-! # An exact simplex method, which finds a rational point or the sum that rules one out -/
namespace Sureloop.Search

/-- An edge from the vertex, along which only `slack` changes. With no `owner`, the slack is an
unknown that is still free. -/
structure Edge where
  direction : Array Int
  slack : Linear
  owner : Option Nat
  deriving Inhabited

/-- The point is `numerators` over `denominator`. Every slack is zero there. -/
structure Vertex where
  numerators : Array Int
  denominator : Int
  edges : Array Edge
  deriving Inhabited

def Vertex.origin (count : Nat) : Vertex :=
  let zeros := Array.replicate count 0
  ⟨zeros, 1, (Array.range count).map fun unknown => ⟨zeros.set! unknown 1, ⟨[(unknown, 1)], 0⟩, none⟩⟩

def dot (vector : Array Int) (sum : Int) : List (Nat × Int) → Int
  | [] => sum
  | (unknown, factor) :: rest => dot vector (sum + factor * vector[unknown]!) rest

/-- The form's value, times the denominator. -/
@[inline] def Vertex.value (vertex : Vertex) (form : Linear) : Int :=
  dot vertex.numerators (form.constant * vertex.denominator) form.terms

private def divisor (start : Nat) (vector : Array Int) : Nat := Id.run do
  let mut common := start
  for value in vector do
    common := common.gcd value.natAbs
    if common == 1 then break
  return common

/-- `k * a + l * b`. Edges are sparse, so only the places where `b` is not zero are listed. -/
private def combine (k : Int) (a : Array Int) (l : Int) (b : List (Nat × Int)) : Array Int :=
  b.foldl (fun sum (place, value) => sum.set! place (sum[place]! + l * value))
    (if k == 1 then a else a.map (k * ·))

private def reduced (common : Nat) (vector : Array Int) : Array Int :=
  if common ≤ 1 then vector else vector.map (· / (common : Int))

/-- Goes along one edge until the constraint is met. `rates` has its change along each edge. -/
private def Vertex.pivot (vertex : Vertex) (owner : Nat) (form : Linear) (rates : Array Int)
    (along : Nat) : Vertex :=
  let rate : Int := rates[along]!.natAbs
  let direction := vertex.edges[along]!.direction
  let direction := if rates[along]! < 0 then direction.map (- ·) else direction
  let sparse := direction.size.fold (fun place _ found =>
    if direction[place] == 0 then found else (place, direction[place]) :: found) []
  let numerators := combine rate vertex.numerators (-vertex.value form) sparse
  let common := divisor (rate * vertex.denominator).natAbs numerators
  let edges := rates.size.fold (init := vertex.edges) fun number _ edges =>
    if number == along then edges.set! number ⟨direction, form, owner⟩
    else if rates[number] == 0 then edges
    else edges.modify number fun edge =>
      let shared : Int := rate.gcd rates[number]
      let turned := combine (rate / shared) edge.direction (-rates[number] / shared) sparse
      { edge with direction := reduced (divisor 0 turned) turned }
  ⟨reduced common numerators, rate * vertex.denominator / common, edges⟩

def Edge.pace (edge : Edge) : Int := dot edge.direction 0 edge.slack.terms

/-- How often to take each constraint, so that the sum is a false one. -/
private def Vertex.multipliers (vertex : Vertex) (owner : Nat) (rates : Array Int) : List (Nat × Nat) :=
  let used := (vertex.edges.zip rates).toList.filter (·.2 != 0)
  let scale := used.foldl (init := 1) fun scale (edge, rate) =>
    Nat.lcm scale (edge.pace.natAbs / edge.pace.gcd rate)
  (owner, scale) :: used.map fun (edge, rate) =>
    (edge.owner.getD 0, scale * rate.natAbs / edge.pace.natAbs)

private partial def Vertex.firstBroken (vertex : Vertex) (constraints : Array Linear) (number : Nat) : Nat :=
  if number < constraints.size && vertex.value constraints[number]! ≥ 0
  then vertex.firstBroken constraints (number + 1) else number

/-- The constraints before `checked` hold already. It ends, since it picks by Bland's rule. -/
partial def Vertex.solve (vertex : Vertex) (constraints : Array Linear) (checked : Nat) :
    Except (List (Nat × Nat)) Vertex :=
  let broken := vertex.firstBroken constraints checked
  if broken ≥ constraints.size then .ok vertex else
  let form := constraints[broken]!
  let rates := vertex.edges.map fun edge => dot edge.direction 0 form.terms
  let best := rates.size.fold (init := none) fun number _ (best : Option (Nat × Nat)) =>
    if rates[number] == 0 then best else
    match vertex.edges[number]!.owner with
    | none => some (0, number)
    | some owner =>
      if rates[number] > 0 && best.all (owner + 1 < ·.1) then some (owner + 1, number) else best
  match best with
  | some (_, along) => (vertex.pivot broken form rates along).solve constraints 0
  | none => .error (vertex.multipliers broken rates)

end Sureloop.Search
