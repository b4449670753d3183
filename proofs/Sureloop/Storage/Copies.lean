import Sureloop.Reordering

/-! # Filling a buffer, working in it and draining it is like working in the cells' own homes -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

/-- The home of each position in a buffer. The position's parts are the address's variables. -/
structure Homes where
  buffer : Nat
  address : Address

def Homes.place (homes : Homes) (input : Input) (place : Place) : Place :=
  if place.1 = homes.buffer then homes.address.eval input place.2 else place

def Homes.cell (homes : Homes) (cell : Cell) : Cell :=
  bif Nat.beq cell.buffer.id homes.buffer
  then ⟨⟨homes.address.buffer, 0, []⟩, substAll cell.position homes.address.position⟩ else cell

@[simp] theorem Homes.place_cell (homes : Homes) (cell : Cell) :
    (homes.cell cell).place input env = homes.place input (cell.place input env) := by
  by_cases own : cell.buffer.id = homes.buffer
  · simp only [Homes.cell, own, Nat.beq_refl, cond_true, Homes.place, Cell.place, if_true]
    exact congrArg (Prod.mk _) (values_substAll ..)
  · simp [Homes.cell, Homes.place, Cell.place, cond_eq_ite, own]

def Homes.expr (homes : Homes) : Expr → Expr
  | .load cell => .load (homes.cell cell)
  | .unary name a => .unary name (homes.expr a)
  | .binary name a b => .binary name (homes.expr a) (homes.expr b)
  | .choose test a b => .choose (homes.expr test) (homes.expr a) (homes.expr b)
  | other => other

theorem Homes.eval_expr (homes : Homes) (expr : Expr) (memory : Place → α) :
    (homes.expr expr).eval input scalars env memory =
      expr.eval input scalars env (memory <| homes.place input ·) := by
  induction expr <;> simp [Homes.expr, Expr.eval, *]

def Homes.store (homes : Homes) (store : Store) : Store :=
  { store with target := homes.cell store.target, value := homes.expr store.value }

def Homes.step (homes : Homes) (step : Step) : Step := { step with store := homes.store step.store }

/-- The first steps have the effect of the second, on everything but one buffer. -/
def Simulates (input : Input) (scalars : Scalars α) (buffer : Nat) (a b : List Step) : Prop :=
  let Near (s t : State α) :=
    s.failed = t.failed ∧ ∀ place : Place, place.1 ≠ buffer → s.memory place = t.memory place
  ∀ s t, Near s t → Near (run input scalars s a) (run input scalars t b)

namespace Simulates

variable {buffer : Nat}

theorem nil : Simulates input scalars buffer [] [] := fun _ _ => id

theorem append {a b c d} (first : Simulates input scalars buffer a b)
    (second : Simulates input scalars buffer c d) :
    Simulates input scalars buffer (a ++ c) (b ++ d) := fun s t near => by
  simpa only [run_append] using second _ _ (first s t near)

theorem flatMap {indices : List Int} {a b : Int → List Step}
    (each : ∀ index ∈ indices, Simulates input scalars buffer (a index) (b index)) :
    Simulates input scalars buffer (indices.flatMap a) (indices.flatMap b) := by
  induction indices with
  | nil => exact nil
  | cons _ _ ih => exact (each _ (.head _)).append (ih fun _ member => each _ (.tail _ member))

theorem single {step : Step} (unread : ∀ cell ∈ step.store.value.loads, cell.buffer.id ≠ buffer) :
    Simulates input scalars buffer [step] [step] := by
  intro s t ⟨failed, memory⟩
  have value := step.store.value.eval_congr (input := input) (scalars := scalars) (env := step.loops)
    fun cell member => memory _ (unread cell member)
  simp only [run, List.foldl, Step.run, value, failed]; grind

end Simulates

def Step.Copies (input : Input) (step : Step) (origin : Place) : Prop :=
  step.store.guarded = false ∧
    ∃ cell, step.store.value = .load cell ∧ cell.place input step.loops = origin

theorem run_copies {copies : List Step} {goal : Place → α} (state : State α)
    (each : ∀ step ∈ copies, ∃ origin, step.Copies input origin ∧
      state.memory origin = goal (step.writes input) ∧ ∀ other ∈ copies, other.writes input ≠ origin) :
    (run input scalars state copies).failed = state.failed ∧
    ∀ place, (run input scalars state copies).memory place =
      if place ∈ copies.map (·.writes input) then goal place else state.memory place := by
  induction copies generalizing state with
  | nil => exact ⟨rfl, fun _ => rfl⟩
  | cons first rest ih =>
    obtain ⟨_, ⟨unguarded, cell, load, rfl⟩, value, _⟩ := each first (.head _)
    have later := ih (Step.run input scalars state first) fun step member =>
      have ⟨origin, copies, value, kept⟩ := each step (.tail _ member)
      ⟨origin, copies, (if_neg (kept first (.head _)).symm).trans value, by grind⟩
    rw [show run input scalars state (first :: rest) =
      run input scalars (Step.run input scalars state first) rest from rfl]
    simp only [later]
    simp only [Step.run, unguarded, load, Expr.eval, value]; grind

/-- The place holds its home's value for as long as the body runs. -/
def Homes.Current (homes : Homes) (input : Input) (fill body : List Step) (place : Place) : Prop :=
  (place.1 = homes.buffer → place ∈ fill.map (·.writes input)) ∧
    ∀ step ∈ body, homes.place input (step.writes input) = homes.place input place →
      step.writes input = place

private theorem run_body {homes : Homes} {current : Place → Prop} {body : List Step}
    (reads : ∀ step ∈ body, ∀ place ∈ step.reads input, current place)
    (alone : ∀ step ∈ body, ∀ place, current place →
      homes.place input (step.writes input) = homes.place input place → step.writes input = place)
    {s t : State α} (failed : s.failed = t.failed)
    (memory : ∀ place, current place → s.memory place = t.memory (homes.place input place)) :
    (run input scalars s body).failed = (run input scalars t (body.map homes.step)).failed ∧
    ∀ place, current place → (run input scalars s body).memory place =
      (run input scalars t (body.map homes.step)).memory (homes.place input place) := by
  induction body generalizing s t with
  | nil => exact ⟨failed, memory⟩
  | cons first rest ih =>
    have value := first.store.value.eval_congr (input := input) (scalars := scalars)
      (env := first.loops) (other := (t.memory <| homes.place input ·))
      fun cell member => memory _ (reads first (.head _) _ (List.mem_map_of_mem member))
    have := alone first (.head _)
    refine ih (by grind) (by grind) ?_ ?_ <;>
      simp only [Step.run, Homes.step, Homes.store, Homes.eval_expr, value, failed]
    simp only [Step.writes, Homes.place_cell] at this ⊢; grind

/-- A packed copy, or a cell kept in a register, keeps every read's value. -/
theorem staging {homes : Homes} {fill body drain : List Step}
    (elsewhere : homes.address.buffer ≠ homes.buffer)
    (fills : ∀ step ∈ fill, (step.writes input).1 = homes.buffer ∧
      step.Copies input (homes.place input (step.writes input)))
    (reads : ∀ step ∈ body, ∀ place ∈ step.reads input, homes.Current input fill body place)
    (drains : ∀ step ∈ drain, ∃ place, place.1 = homes.buffer ∧ step.Copies input place ∧
      step.writes input = homes.place input place ∧ homes.Current input fill body place)
    (drained : ∀ step ∈ body, (step.writes input).1 = homes.buffer →
      homes.place input (step.writes input) ∈ drain.map (·.writes input)) :
    Simulates input scalars homes.buffer (fill ++ (body ++ drain)) (body.map homes.step) := by
  intro s t ⟨failed, memory⟩
  have away (place) : (homes.place input place).1 ≠ homes.buffer := by
    grind [Homes.place, Address.eval]
  have home (place : Place) (other : place.1 ≠ homes.buffer) : homes.place input place = place :=
    if_neg other
  have filled := run_copies (scalars := scalars) (goal := (t.memory <| homes.place input ·)) s
    fun step member => ⟨_, (fills step member).2, memory _ (away _), by grind⟩
  have worked := run_body (scalars := scalars) (t := t) reads
    (fun step member _ current => current.2 step member) (filled.1.trans failed)
    fun place current => by rw [filled.2]; have := current.1; grind
  have emptied := run_copies (input := input) (scalars := scalars) (copies := drain)
    (goal := (run input scalars t (body.map homes.step)).memory)
    (run input scalars (run input scalars s fill) body) fun step member =>
      have ⟨place, own, copies, writes, current⟩ := drains step member
      ⟨place, copies, writes ▸ worked.2 place current, by grind⟩
  simp only [run_append, emptied]
  refine ⟨worked.1, fun place other => ?_⟩
  split
  · rfl
  · rw [worked.2 place ⟨(absurd · other), fun step member same => ?_⟩, home place other]
    have := drained step member
    have := home (step.writes input)
    have := home place other
    grind

end Sureloop
