import Sureloop.Events

/-! # Steps that commute may run in any order -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

def Commute (input : Input) (scalars : Scalars α) (a b : Step) : Prop :=
  ∀ state, run input scalars state [a, b] = run input scalars state [b, a]

theorem Commute.symm {a b : Step} (commute : Commute input scalars a b) :
    Commute input scalars b a := fun state => (commute state).symm

theorem run_append (state : State α) (a b : List Step) :
    run input scalars state (a ++ b) = run input scalars (run input scalars state a) b :=
  List.foldl_append

theorem run_moved {step : Step} {before : List Step}
    (commute : ∀ other ∈ before, Commute input scalars other step) (after : List Step) (state) :
    run input scalars state (before ++ step :: after) =
      run input scalars state (step :: (before ++ after)) := by
  induction before generalizing state with
  | nil => rfl
  | cons first before ih =>
    refine (ih (fun _ member => commute _ (.tail _ member)) _).trans ?_
    exact congrArg (run input scalars · (before ++ after)) (commute first (.head _) state)

theorem Shuffle.mem {τ} {a b c : List τ} (shuffle : Shuffle a b c) : ∀ x ∈ c, x ∈ a ∨ x ∈ b := by
  induction shuffle <;> grind

theorem Shuffle.append {τ} (a b : List τ) : Shuffle a b (a ++ b) := by
  induction a with
  | nil => induction b with
    | nil => exact .nil
    | cons _ _ ih => exact .right _ ih
  | cons _ _ ih => exact .left _ ih

/-- Two threads whose steps commute give the same state, however they interleave. -/
theorem Shuffle.run_eq {a b c : List Step} (shuffle : Shuffle a b c)
    (commute : ∀ x ∈ a, ∀ y ∈ b, Commute input scalars x y) (state) :
    run input scalars state c = run input scalars state (a ++ b) := by
  induction shuffle generalizing state with
  | nil => rfl
  | left _ _ ih => exact ih (by grind) _
  | right _ _ ih => rw [run_moved (by grind)]; exact ih (by grind) _

/-- The same events give the same state, if each pair keeps its order or commutes. -/
theorem reordering {moved source : List Event} (same : moved.Perm source) (sorted : Sorted source)
    (order : moved.Pairwise fun a b => a.time < b.time ∨ Commute input scalars a.toStep b.toStep)
    (state) : run input scalars state (moved.map (·.toStep)) =
      run input scalars state (source.map (·.toStep)) := by
  induction order generalizing source state with
  | nil => rw [same.symm.eq_nil]
  | @cons first moved order _ ih =>
    obtain ⟨before, after, rfl⟩ := List.append_of_mem (same.subset (.head _))
    have rest : moved.Perm (before ++ after) := (same.trans List.perm_middle).cons_inv
    rw [List.map_append, List.map_cons (l := after), run_moved, ← List.map_append]
    · exact ih rest (sorted.sublist (by simp)) _
    · refine List.forall_mem_map.2 fun other member => Commute.symm ?_
      have := (List.pairwise_append.1 sorted).2.2 other member first (.head _)
      exact (order other (rest.mem_iff.2 (by simp [member]))).resolve_left (List.lt_asymm this)

/-- Python's order is among those that a program may run in, so `MayRun` is never empty. -/
theorem Stmt.mayRun_steps (stmt : Stmt) : stmt.MayRun input env (stmt.steps input env) := by
  induction stmt generalizing env with
  | seq _ _ first second => exact ⟨_, _, first, second, rfl⟩
  | when _ _ ih => simp only [MayRun, steps]; split <;> simp [ih]
  | loop mode _ _ _ ih =>
    simp only [MayRun, steps]
    generalize range _ _ = indices
    induction indices with
    | nil => rfl
    | cons _ _ later => exact ⟨_, _, ih, later, by cases mode <;> simp [Shuffle.append]⟩
  | _ => rfl

theorem Expr.eval_congr {memory other : Place → α} (expr : Expr)
    (same : ∀ cell ∈ expr.loads, memory (cell.place input env) = other (cell.place input env)) :
    expr.eval input scalars env memory = expr.eval input scalars env other := by
  induction expr <;> simp only [loads, eval] at * <;> grind

theorem State.ext_iff {a b : State α} :
    a = b ↔ (∀ place, a.memory place = b.memory place) ∧ a.failed = b.failed := by
  cases a; cases b; simp [funext_iff]

theorem Step.value_undisturbed {a b : Step} (apart : a.writes input ∉ b.reads input) (state) :
    b.store.value.eval input scalars b.loops (Step.run input scalars state a).memory =
      b.store.value.eval input scalars b.loops state.memory :=
  Expr.eval_congr _ fun _ member => if_neg fun same => apart (List.mem_map.2 ⟨_, member, same⟩)

theorem commute_of_apart {a b : Step} (first : ¬ a.Disturbs input b) (second : ¬ b.Disturbs input a) :
    Commute input scalars a b := by
  intro state
  have one := Step.value_undisturbed (scalars := scalars) (first ∘ .inr) state
  have two := Step.value_undisturbed (scalars := scalars) (second ∘ .inr) state
  have : a.writes input ≠ b.writes input := first ∘ .inl
  simp only [run, List.foldl, State.ext_iff]
  simp only [Step.run] at *
  rw [one, two]; grind

end Sureloop
