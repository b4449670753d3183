import Sureloop.Conflicts
import Sureloop.Obligations

/-! # Bounds and races. A program with neither gives one result, however its loops interleave. -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int} {reorders : List Nat}

def Cond.outside : (indices shape : List Index) → Cond
  | [], [] => .never
  | index :: indices, length :: shape =>
    .or (.lt index (.const 0)) (.or (.le length index) (outside indices shape))
  | _, _ => .always

def Cell.outside (cell : Cell) : Cond := .outside cell.indices cell.buffer.shape

theorem Cell.inBounds {cell : Cell} : ¬ cell.outside.holds input env → cell.InBounds input env := by
  unfold outside InBounds
  generalize cell.indices = indices, cell.buffer.shape = shape
  induction indices generalizing shape <;> cases shape <;> simp_all [Cond.outside, Index.eval] <;>
    grind

/-- `a` is in an earlier iteration than `b`. -/
def Mode.fault (reorders : List Nat) (a b : Store) (xs ys : List Index) : Mode → Cond
  | .serial => .never
  | .parallel combined => a.clash b xs ys <|
    bif combined.elem a.target.buffer.id && combined.elem b.target.buffer.id then reorders else []
  | .inStep => bif Nat.beq a.id b.id then (a.at xs).among ys (b.target :: b.others)
    else a.conflict b xs ys

def Leaf.race (a b : Leaf) (mode : Mode) (reorders : List Nat) (depth : Nat) (context : Cond) :=
  let ys := b.beside a depth
  Cond.and (mode.fault reorders a.store b.store a.own ys) <|
    .and (.lt (.var depth) (.var a.depth)) <| .and (a.has a.own) <| .and (b.has ys) context

def Mode.races (reorders : List Nat) (depth : Nat) (context : Cond) (leaves : List Leaf) :
    Mode → List Obligation
  | .serial => []
  | mode => leaves.flatMap fun a => (leaves.filter (a.store.shares ·.store)).map fun b =>
    ⟨s!"store {a.store.id} races with store {b.store.id}", a.race b mode reorders depth context⟩

def Stmt.safety (reorders : List Nat) (depth : Nat) (context : Cond) : Stmt → List Obligation
  | .skip => []
  | .store one => [⟨s!"store {one.id} goes out of bounds",
      .and (.any ((one.target :: one.value.loads).map Cell.outside)) context⟩]
  | .lookup cell => [⟨s!"a read of buffer {cell.buffer.id} is out of bounds", .and cell.outside context⟩]
  | .seq first second => first.safety reorders depth context ++ second.safety reorders depth context
  | .when test body => body.safety reorders depth (.and (test.scoped depth) context)
  | .loop mode start stop body =>
    let inside := Cond.and (.inLoop depth start stop) context
    body.safety reorders (depth + 1) inside ++
      mode.races reorders depth context ((Stmt.loop mode start stop body).leaves depth)

def Independent (input : Input) (reorders : List Nat) (mode : Mode) (a b : Step) : Prop :=
  mode.Allows input a b ∧ ∀ combined, mode = .parallel combined → ∀ α (scalars : Scalars α),
    (∀ name ∈ reorders, scalars.Reorders name) → Commute input scalars a b

theorem Mode.independent {mode : Mode} {a b : Store} {xs ys : List Index}
    (none : ¬ (mode.fault reorders a b xs ys).holds input env) :
    Independent input reorders mode ⟨a, values input env xs⟩ ⟨b, values input env ys⟩ := by
  cases mode with simp only [fault, cond_eq_ite] at none
  | serial => exact ⟨trivial, nofun⟩
  | parallel combined =>
    split at none
    · exact ⟨by grind [Allows], fun _ _ _ _ laws => Store.commute laws none⟩
    · have apart := Store.apart none
      exact ⟨by grind [Allows], fun _ _ _ _ _ => commute_of_apart apart.1 apart.2⟩
  | inStep =>
    refine ⟨?_, nofun⟩
    split at none
    · exact ⟨Store.undisturbed none, fun _ => Nat.eq_of_beq_eq_true ‹_›⟩
    · exact ⟨(Store.apart none).1, (absurd · (Store.apart none).2)⟩

theorem Independent.of_unshared {mode : Mode} {a b : Step} (apart : ¬ a.store.shares b.store) :
    Independent input reorders mode a b := by
  have ⟨first, second⟩ := not_or.1 (mt (Store.shares_of_disturbs (input := input)) apart)
  exact ⟨by cases mode <;> simp [Mode.Allows, first, second],
    fun _ _ _ _ _ => commute_of_apart first second⟩

theorem Leaf.independent {a b : Leaf} {mode : Mode} {context : Cond} {i j : Int} {one two}
    (never : (a.race b mode reorders env.length context).Impossible input)
    (known : Context input context env) (order : i < j)
    (first : a.Has input (env ++ i :: one)) (second : b.Has input (env ++ j :: two)) :
    Independent input reorders mode ⟨a.store, env ++ i :: one⟩ ⟨b.store, env ++ j :: two⟩ := by
  have left := values_own first (j :: two)
  have right := values_beside first second
  have none := never (env ++ i :: one ++ j :: two)
  have sooner : (Cond.lt (.var env.length) (.var a.depth)).holds input
      (env ++ i :: one ++ j :: two) := by
    rw [← first.1, Cond.holds_lt, Index.eval, Index.eval, List.getD_eq_getElem?_getD,
      List.getD_eq_getElem?_getD, List.getElem?_append_right (Nat.le_refl _)]
    simpa using order
  have context := List.append_assoc .. ▸ known (i :: one ++ j :: two)
  simp only [race, Cond.holds_and, holds_has, left, right, first, second, sooner, context,
    and_true] at none
  simpa only [left, right] using Mode.independent none

theorem Stmt.independent {mode : Mode} {start stop body context} (known : Context input context env)
    (met : Met input
      (mode.races reorders env.length context ((loop mode start stop body).leaves env.length))) :
    ∀ i ∈ range (start.eval input env) (stop.eval input env),
    ∀ j ∈ range (start.eval input env) (stop.eval input env), i < j →
    ∀ a ∈ body.steps input (env ++ [i]), ∀ b ∈ body.steps input (env ++ [j]),
      Independent input reorders mode a b := by
  intro i withinI j withinJ order a first b second
  unfold Mode.races at met; split at met
  · exact ⟨trivial, nofun⟩
  obtain ⟨a, memberA, one, hasA, rfl⟩ := leaf_of_step first
  obtain ⟨b, memberB, two, hasB, rfl⟩ := leaf_of_step second
  by_cases shares : a.store.shares b.store
  case neg => exact .of_unshared shares
  simp only [leaves, met_flatMap, met_map, List.forall_mem_map, List.forall_mem_filter] at met
  simp only [List.length_append, List.length_singleton, List.append_assoc, List.singleton_append,
    mem_range] at *
  have never := met a memberA b memberB shares
  refine (Leaf.independent never known order (one := one) (two := two) ?_ ?_ :)
  · exact ⟨hasA.1, by simp [withinI, hasA.2]⟩
  · exact ⟨hasB.1, by simp [withinJ, hasB.2]⟩

theorem Stmt.safe {stmt : Stmt} {context : Cond}
    (met : Met input (stmt.safety reorders env.length context)) (known : Context input context env) :
    stmt.Safe input env := by
  induction stmt generalizing env context with simp only [safety, met_append, met_cons] at met
  | skip => trivial
  | store one =>
    exact fun cell member => Cell.inBounds fun outside => met.1 env <| (Cond.holds_and ..).2
      ⟨(Cond.holds_any _).2 ⟨_, List.mem_map_of_mem member, outside⟩, known.here⟩
  | lookup cell => exact Cell.inBounds fun outside => met.1 env (by simp [outside, known.here])
  | seq _ _ first second => exact ⟨first met.1 known, second met.2 known⟩
  | when _ _ ih => exact fun passes => ih met (known.when passes)
  | loop _ _ _ _ ih =>
    exact ⟨fun _ within => ih (by simpa using met.1) (known.loop within),
      fun i withinI j withinJ order a first b second =>
        (independent known met.2 i withinI j withinJ order a first b second).1⟩

/-- `steps` has only steps of `model`, and the same effect. -/
def SameEffect (input : Input) (scalars : Scalars α) (steps model : List Step) : Prop :=
  (∀ step ∈ steps, step ∈ model) ∧
    ∀ state, run input scalars state steps = run input scalars state model

theorem SameEffect.append {a b c d : List Step} (first : SameEffect input scalars a b)
    (second : SameEffect input scalars c d) : SameEffect input scalars (a ++ c) (b ++ d) :=
  ⟨by unfold SameEffect at *; grind, fun _ => by simp only [run_append, first.2, second.2]⟩

theorem Mode.rearranges {mode : Mode} {iteration : Int → List Step → Prop} {model : Int → List Step}
    {indices : List Int} (each : ∀ i ∈ indices, ∀ steps, iteration i steps →
      SameEffect input scalars steps (model i))
    (commute : indices.Pairwise fun i j => ∀ combined, mode = .parallel combined →
      ∀ a ∈ model i, ∀ b ∈ model j, Commute input scalars a b)
    {steps : List Step} (runs : mode.MayRun iteration indices steps) :
    SameEffect input scalars steps (indices.flatMap model) := by
  induction commute generalizing steps with
  | nil => exact runs ▸ ⟨fun _ => id, fun _ => rfl⟩
  | @cons i later commute _ ih =>
    obtain ⟨own, rest, runsOwn, runsRest, joined⟩ := runs
    have first := each i (.head _) own runsOwn
    have second := ih (fun j member => each j (.tail _ member)) runsRest
    cases mode with
    | serial | inStep => exact joined ▸ first.append second
    | parallel combined =>
      have whole := first.append second
      refine ⟨fun step member => whole.1 step (List.mem_append.2 (Shuffle.mem joined step member)),
        fun state => (Shuffle.run_eq joined (fun a one b two => ?_) state).trans (whole.2 state)⟩
      obtain ⟨j, member, two⟩ := List.mem_flatMap.1 (second.1 b two)
      exact commute j member combined rfl a (first.1 a one) b two

/-- Every interleaving of the parallel loops has the effect of Python's order. -/
theorem Stmt.interleavings {stmt : Stmt} {context : Cond}
    (laws : ∀ name ∈ reorders, scalars.Reorders name)
    (met : Met input (stmt.safety reorders env.length context)) (known : Context input context env)
    {steps : List Step} (runs : stmt.MayRun input env steps) :
    SameEffect input scalars steps (stmt.steps input env) := by
  have refl (steps) : SameEffect input scalars steps steps := ⟨fun _ => id, fun _ => rfl⟩
  induction stmt generalizing env context steps with simp only [safety, met_append] at met
  | seq _ _ first second =>
    obtain ⟨_, _, one, two, rfl⟩ := runs
    exact (first met.1 known one).append (second met.2 known two)
  | when test _ ih =>
    by_cases passes : test.holds input env <;> simp only [MayRun, Stmt.steps, passes] at runs ⊢
    · exact ih met (known.when passes) runs
    · exact runs ▸ refl _
  | loop _ _ _ _ ih =>
    refine Mode.rearranges (fun _ within _ => ih (by simpa using met.1) (known.loop within))
      ((range_rises ..).imp_of_mem ?_) runs
    rintro i j withinI withinJ order combined rfl a first b second
    exact (independent known met.2 i withinI j withinJ order a first b second).2 _ rfl _ _ laws
  | _ => exact (runs : steps = _) ▸ refl _

end Sureloop
