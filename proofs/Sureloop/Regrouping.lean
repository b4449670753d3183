import Sureloop.Storage.Relocation

/-!
# A program that runs each iteration of the source once, on the same cells

Conflicting pairs keep their order, unless they are steps of one reduction.
-/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

def Note.isInPlace (note : Note) (store : Store) : Cond :=
  .and (.ofBool note.isRun) <| .and note.valid <| .and (note.cell.meets store.target.address) <|
    .all (note.reads.map fun read => read.2.meets read.1.address)

theorem Note.same_step {source : List Leaf} {events : List Event} {origin : Origin} {store : Store}
    (describes : Describes input source events) :
    ((of source origin store).isInPlace store).holds input env →
    ∃ own ∈ events, own.time = values input env (of source origin store).time ∧
      ∀ state, Step.run input scalars state own.toStep = Step.run input scalars state ⟨store, env⟩ := by
  unfold of; split <;> try (simp [isInPlace, ofMove]; done)
  rename_i leaf found _
  simp only [isInPlace, ofRun, Cond.holds_and, Cond.holds_ofBool, beq_iff_eq, Leaf.holds_has,
    Address.holds_meets, Store.eval_at, Cell.eval_address, Cond.holds_all, List.forall_mem_map,
    Address.eval_subst, values_substAll]
  intro ⟨_, ⟨guarded, agree, has⟩, writes, reads⟩
  refine ⟨_, (describes.2 _).2 ⟨leaf, List.mem_of_find?_eq_some found, _, has, rfl⟩, rfl, fun state => ?_⟩
  have value := (Expr.agrees_spec (scalars := scalars) state.memory state.memory agree).2
    fun pair member => congrArg _ (reads pair member).symm
  simp only [Step.run, Step.writes, Leaf.event, value, writes, guarded]

namespace Comparison

def regrouping (c : Comparison) (reorders : List Nat) : List Obligation :=
  c.target.map (fun leaf => ⟨s!"store {leaf.store.id} is not an iteration of the source",
    .and ((c.note leaf.store).isInPlace leaf.store).not leaf.domain⟩) ++
  (c.source.map (fun own => ⟨s!"an iteration of source {own.store.id} is left out",
    .and (Cond.not <| c.found (hintFor own.store.id [] c.covers) fun leaf loops =>
      .equal (substAll loops (c.note leaf.store).time) own.time) own.domain⟩) ++
  c.target.flatMap fun a => c.target.map fun b =>
    ⟨s!"store {a.store.id} runs before store {b.store.id}, which does not follow it in the source",
      a.inOrder b fun xs ys =>
        let first := substAll xs (c.note a.store).time
        let second := substAll ys (c.note b.store).time
        .or (.equal first second) (.and (a.store.clash b.store xs ys reorders) (.before false second first))⟩)

theorem regroups {c : Comparison} {reorders : List Nat} {source target : List Event}
    (laws : ∀ name ∈ reorders, scalars.Reorders name) (first : Describes input c.source source)
    (second : Describes input c.target target) (met : Met input (c.regrouping reorders)) (state) :
    run input scalars state (target.map (·.toStep)) = run input scalars state (source.map (·.toStep)) := by
  simp only [regrouping, met_append, met_map, met_flatMap] at met
  obtain ⟨itself, covered, ordered⟩ := met
  have ⟨own, spec⟩ : ∃ own : Event → Event, ∀ e, e ∈ target → own e ∈ source ∧
      (own e).time = values input e.loops (c.note e.store).time ∧
      ∀ state, Step.run input scalars state (own e).toStep = Step.run input scalars state e.toStep := by
    refine Classical.skolem (p := fun e (own : Event) => e ∈ target → own ∈ source ∧
      own.time = values input e.loops (c.note e.store).time ∧ ∀ state,
        Step.run input scalars state own.toStep = Step.run input scalars state e.toStep) |>.1 fun e => ?_
    by_cases happens : e ∈ target
    case neg => exact ⟨e, (absurd · happens)⟩
    obtain ⟨leaf, member, loops, has, rfl⟩ := (second.2 e).1 happens
    obtain ⟨own, spec⟩ := Note.same_step (scalars := scalars) first
      (by simpa [has.2, note] using itself leaf member loops)
    exact ⟨own, fun _ => spec⟩
  have order : (target.map own).Pairwise fun a b => a.time ≠ b.time ∧
      (a.time < b.time ∨ Commute input scalars a.toStep b.toStep) := by
    refine List.pairwise_map.2 (second.1.imp_of_mem fun {a b} happensA happensB order => ?_)
    simp only [Commute, run, List.foldl, spec a happensA, spec b happensB]
    obtain ⟨a, isA, _, hasA, rfl⟩ := (second.2 _).1 happensA
    obtain ⟨b, isB, _, hasB, rfl⟩ := (second.2 _).1 happensB
    obtain ⟨env, xs, ys, rfl, rfl, none⟩ := Leaf.inOrder_spec (ordered a isA b isB) hasA hasB order
    simp only [Cond.holds_or, Cond.holds_equal, Cond.holds_and, Cond.holds_before_false,
      values_substAll, not_or] at none
    refine ⟨none.1, ?_⟩
    by_cases clash : (a.store.clash b.store xs ys reorders).holds input env
    · exact .inl (by simp only [Leaf.event]; grind)
    · exact .inr (Store.commute laws clash)
  have same : (target.map own).Perm source := by
    refine (List.perm_ext_iff_of_nodup (order.imp (by grind)) (first.1.imp (by grind))).2 fun e =>
      ⟨by grind, fun happened => ?_⟩
    obtain ⟨leaf, member, loops, has, rfl⟩ := (first.2 e).1 happened
    obtain ⟨_, _, happens, time⟩ := found_spec second (by simpa [has.2] using covered leaf member loops)
    rw [Cond.holds_equal, values_substAll] at time
    exact List.mem_map.2 ⟨_, happens,
      first.1.unique (spec _ happens).1 happened ((spec _ happens).2.1.trans time)⟩
  rw [← reordering same first.1 (order.imp And.right)]
  replace spec := fun e happens => (spec e happens).2.2
  clear second order same
  induction target generalizing state with
  | nil => rfl
  | cons e _ ih =>
    simp only [List.map_cons, run, List.foldl_cons, spec e (.head _)]
    exact ih _ fun e member => spec e (.tail _ member)

end Comparison

end Sureloop
