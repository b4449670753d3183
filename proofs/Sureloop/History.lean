import Sureloop.Events

/-! # A place holds what its last writer stored -/
namespace Sureloop

/-- The events before a time. With `after`, also the one at that time. -/
def Past (time : List Int) (after : Bool) (event : Event) : Prop :=
  event.time < time ∨ (after ∧ event.time = time)

def Closed (past : Event → Prop) : Prop := ∀ a b : Event, a.time < b.time → past b → past a

theorem Past.closed (time : List Int) (after : Bool) : Closed (Past time after) := by
  unfold Closed Past; grind

/-- What stays fixed while two programs are compared. -/
structure World (α : Type) where
  input : Input
  scalars : Scalars α
  start : State α

namespace World

variable {α : Type} {events : List Event}

def finish (world : World α) (events : List Event) : State α :=
  run world.input world.scalars world.start (events.map (·.toStep))

open Classical in
noncomputable def content (world : World α) (events : List Event) (past : Event → Prop) :
    Place → α :=
  (world.finish (events.filter (past ·))).memory

noncomputable def stored (world : World α) (events : List Event) (event : Event) : α :=
  event.store.value.eval world.input world.scalars event.loops
    (world.content events (Past event.time false))

def next (world : World α) (event : Event) : World α :=
  { world with start := Step.run world.input world.scalars world.start event.toStep }

theorem content_all (world : World α) :
    world.content events (fun _ => True) = (world.finish events).memory := by
  rw [content, List.filter_eq_self.2 (by simp)]

private theorem content_none (world : World α) {past : Event → Prop}
    (none : ∀ event ∈ events, ¬ past event) : world.content events past = world.start.memory := by
  rw [content, List.filter_eq_nil_iff.2 (by simpa using none)]; rfl

private theorem content_cons (world : World α) {past : Event → Prop} {first : Event}
    (within : past first) :
    world.content (first :: events) past = (world.next first).content events past := by
  rw [content, List.filter_cons_of_pos (by simpa using within)]; rfl

private theorem stored_first (world : World α) {first : Event} (sorted : Sorted (first :: events)) :
    world.stored (first :: events) first =
      first.store.value.eval world.input world.scalars first.loops world.start.memory := by
  have := (List.pairwise_cons.1 sorted).1
  rw [stored, content_none _ (by unfold Past; grind)]

private theorem stored_later (world : World α) {first event : Event}
    (sorted : Sorted (first :: events)) (member : event ∈ events) :
    world.stored (first :: events) event = (world.next first).stored events event := by
  rw [stored, content_cons _ (.inl ((List.pairwise_cons.1 sorted).1 event member))]; rfl

def IsLast (input : Input) (events : List Event) (past : Event → Prop) (place : Place)
    (last : Event) : Prop :=
  last ∈ events ∧ past last ∧ last.writes input = place ∧
    ∀ other ∈ events, past other → other.writes input = place → ¬ last.time < other.time

theorem last_writer (world : World α) (sorted : Sorted events) {past : Event → Prop}
    (closed : Closed past) (place : Place) :
    ((∀ event ∈ events, past event → event.writes world.input ≠ place) ∧
      world.content events past place = world.start.memory place) ∨
    ∃ last, IsLast world.input events past place last ∧
      world.content events past place = world.stored events last := by
  induction events generalizing world with
  | nil => exact .inl ⟨by simp, rfl⟩
  | cons first events ih =>
    obtain ⟨earliest, rest⟩ := List.pairwise_cons.1 sorted
    by_cases within : past first
    case neg =>
      have none : ∀ event ∈ first :: events, ¬ past event := by unfold Closed at closed; grind
      exact .inl ⟨by grind, by rw [content_none _ none]⟩
    rw [content_cons _ within]
    obtain ⟨none, same⟩ | ⟨last, isLast, same⟩ := ih (world.next first) rest
    · by_cases hit : place = first.writes world.input
      · refine .inr ⟨first, by unfold IsLast; grind [next], ?_⟩
        rw [same, stored_first _ sorted]; exact if_pos hit
      · exact .inl ⟨by grind [next], same.trans (if_neg hit)⟩
    · exact .inr ⟨last, by unfold IsLast at *; grind [next], by rw [same, stored_later _ sorted isLast.1]⟩

theorem content_congr (world : World α) (sorted : Sorted events) {past other : Event → Prop}
    (closed : Closed past) (alsoClosed : Closed other) {place : Place}
    (same : ∀ event ∈ events, event.writes world.input = place → (past event ↔ other event)) :
    world.content events past place = world.content events other place := by
  obtain ⟨_, _⟩ | ⟨a, first, _⟩ := world.last_writer sorted closed place <;>
  obtain ⟨_, _⟩ | ⟨b, second, _⟩ := world.last_writer sorted alsoClosed place <;>
  try grind [IsLast]
  have := sorted.unique first.1 second.1 (by grind [IsLast])
  grind

theorem content_after (world : World α) (sorted : Sorted events) {event : Event}
    (member : event ∈ events) :
    world.content events (Past event.time true) (event.writes world.input) =
      world.stored events event := by
  obtain ⟨none, _⟩ | ⟨last, isLast, same⟩ :=
    world.last_writer sorted (Past.closed event.time true) (event.writes world.input)
  · exact absurd rfl (none event member (.inr ⟨rfl, rfl⟩))
  · rw [same, sorted.unique isLast.1 member (by unfold IsLast Past at isLast; grind)]

theorem failed_iff (world : World α) (sorted : Sorted events) :
    (world.finish events).failed ↔ world.start.failed ∨
      ∃ event ∈ events, event.store.guarded ∧ world.scalars.isError (world.stored events event) := by
  induction events generalizing world with
  | nil => simp [finish, run]
  | cons first events ih =>
    have later := fun event => world.stored_later (event := event) sorted
    have : (world.next first).scalars = world.scalars := rfl
    have : (world.next first).start.failed = (world.start.failed || first.store.guarded &&
      world.scalars.isError (world.stored (first :: events) first)) := by
      rw [world.stored_first sorted]; rfl
    rw [show world.finish (first :: events) = (world.next first).finish events from rfl,
      ih _ (List.pairwise_cons.1 sorted).2]
    grind

end World

theorem Sorted.induction {events : List Event} (sorted : Sorted events) {claim : Event → Prop}
    (step : ∀ event ∈ events, (∀ other ∈ events, other.time < event.time → claim other) →
      claim event) : ∀ event ∈ events, claim event := by
  induction sorted with
  | nil => simp
  | @cons first events earliest _ ih =>
    have : claim first := step first (by simp) (by grind)
    have := ih (by grind)
    grind

end Sureloop
