import Sureloop.Arithmetic.Formulas

/-! # A program as a set of timed events, which formulas can describe for all sizes at once -/
namespace Sureloop

variable {input : Input} {env : List Int}

/-- Times are ordered lexicographically. -/
structure Event extends Step where
  time : List Int

def Event.within (first : Int) (event : Event) : Event := { event with time := first :: event.time }

def Stmt.events (input : Input) (loops : List Int) : Stmt → List Event
  | .skip | .lookup _ => []
  | .store one => [⟨⟨one, loops⟩, []⟩]
  | .seq first second =>
    (first.events input loops).map (.within 0) ++ (second.events input loops).map (.within 1)
  | .when test body => if test.holds input loops then body.events input loops else []
  | .loop _ start stop body =>
    (range (start.eval input loops) (stop.eval input loops)).flatMap fun index =>
      (body.events input (loops ++ [index])).map (.within index)

theorem Stmt.steps_eq (stmt : Stmt) :
    stmt.steps input env = (stmt.events input env).map (·.toStep) := by
  induction stmt generalizing env with
  | when => simp only [steps, events]; split <;> simp [*]
  | _ => simp [steps, events, List.map_flatMap, Function.comp_def, Event.within, *]

@[simp] theorem mem_range {index start stop : Int} :
    index ∈ range start stop ↔ start ≤ index ∧ index < stop := by
  simp only [range, List.mem_map, List.mem_range]
  exact ⟨by omega, fun _ => ⟨(index - start).toNat, by omega⟩⟩

theorem range_rises (start stop : Int) : (range start stop).Pairwise (· < ·) :=
  List.pairwise_map.2 (List.pairwise_lt_range.imp (by omega))

def Sorted (events : List Event) : Prop := events.Pairwise (·.time < ·.time)

theorem Sorted.unique {events : List Event} (sorted : Sorted events) {a b : Event}
    (first : a ∈ events) (second : b ∈ events) (same : a.time = b.time) : a = b := by
  induction sorted with
  | nil => cases first
  | cons _ _ ih => grind [List.lt_irrefl]

theorem Stmt.sorted (stmt : Stmt) : Sorted (stmt.events input env) := by
  unfold Sorted
  induction stmt generalizing env with
  | seq => simp_all [events, List.pairwise_append, List.pairwise_map, Event.within,
      List.cons_lt_cons_iff]
  | when => simp only [events]; split <;> simp [*]
  | loop _ _ _ _ ih =>
    refine List.pairwise_flatMap.2 ⟨by simp [List.pairwise_map, Event.within, ih], ?_⟩
    exact (range_rises ..).imp fun _ => by simp [Event.within, List.cons_lt_cons_iff, *]
  | _ => simp [events]

/-- A store, the iterations in which it runs, and when. -/
structure Leaf where
  depth : Nat
  domain : Cond
  time : List Index
  store : Store

def Cond.scoped (depth : Nat) (test : Cond) : Cond := (test.subst (variables 0 depth)).unfolded

def Cond.inLoop (depth : Nat) (start stop : Index) : Cond :=
  .and (.overLow (.var depth) (start.subst (variables 0 depth)))
    (.underHigh (.add (.var depth) (.const 1)) (stop.subst (variables 0 depth)))

@[simp] theorem Cond.holds_scoped (test : Cond) (inner : List Int) :
    (test.scoped env.length).holds input (env ++ inner) ↔ test.holds input env := by
  rw [Cond.scoped, holds_unfolded, holds_subst, values_first rfl]

@[simp] theorem Cond.holds_inLoop (start stop : Index) (index : Int) (inner : List Int) :
    (inLoop env.length start stop).holds input (env ++ index :: inner) ↔
      start.eval input env ≤ index ∧ index < stop.eval input env := by
  simp only [inLoop, holds_and, holds_overLow, holds_underHigh, Index.eval_subst, values_first rfl]
  simp [Index.eval]; omega

def Stmt.leaves (depth : Nat) : Stmt → List Leaf
  | .skip | .lookup _ => []
  | .store one => [⟨depth, .always, [], one⟩]
  | .seq first second =>
    (first.leaves depth).map (fun leaf => { leaf with time := .const 0 :: leaf.time }) ++
      (second.leaves depth).map fun leaf => { leaf with time := .const 1 :: leaf.time }
  | .when test body =>
    (body.leaves depth).map fun leaf => { leaf with domain := .and (test.scoped depth) leaf.domain }
  | .loop _ start stop body =>
    (body.leaves (depth + 1)).map fun leaf => { leaf with
      domain := .and (.inLoop depth start stop) leaf.domain, time := .var depth :: leaf.time }

def Leaf.Has (input : Input) (leaf : Leaf) (loops : List Int) : Prop :=
  loops.length = leaf.depth ∧ leaf.domain.holds input loops

def Leaf.event (input : Input) (leaf : Leaf) (loops : List Int) : Event :=
  ⟨⟨leaf.store, loops⟩, values input loops leaf.time⟩

def Leaf.has (leaf : Leaf) (loops : List Index) : Cond :=
  .and (.ofBool (Nat.beq loops.length leaf.depth)) (leaf.domain.subst loops)

@[simp] theorem Leaf.holds_has (leaf : Leaf) (loops : List Index) :
    (leaf.has loops).holds input env ↔ leaf.Has input (values input env loops) := by
  simp [has, Has]

theorem Stmt.depth_le {stmt : Stmt} {depth : Nat} : ∀ leaf ∈ stmt.leaves depth, depth ≤ leaf.depth := by
  induction stmt generalizing depth <;> simp [leaves] <;> grind

theorem Stmt.event_mem {stmt : Stmt} : ∀ leaf ∈ stmt.leaves env.length, ∀ inner,
    leaf.Has input (env ++ inner) → leaf.event input (env ++ inner) ∈ stmt.events input env := by
  induction stmt generalizing env <;>
    simp only [leaves, events, List.forall_mem_append, List.forall_mem_map]
  case skip | lookup => simp
  case store => simp [Leaf.Has, Leaf.event]
  case seq first second =>
    constructor <;> intro leaf member inner has
    · exact List.mem_append_left _ (List.mem_map_of_mem (first leaf member inner has))
    · exact List.mem_append_right _ (List.mem_map_of_mem (second leaf member inner has))
  case when ih =>
    intro leaf member inner ⟨length, holds⟩
    rw [Cond.holds_and, Cond.holds_scoped] at holds
    rw [if_pos holds.1]; exact ih leaf member inner ⟨length, holds.2⟩
  case loop ih =>
    intro leaf member inner ⟨length, holds⟩
    have := depth_le leaf member
    obtain _ | ⟨index, inner⟩ := inner
    · simp at length; omega
    rw [Cond.holds_and, Cond.holds_inLoop] at holds
    have := @ih (env ++ [index]) leaf (by simpa using member) inner
      (by simpa [Leaf.Has] using ⟨by simpa using length, holds.2⟩)
    refine List.mem_flatMap.2 ⟨index, mem_range.2 holds.1, List.mem_map.2 ⟨_, this, ?_⟩⟩
    simp [Leaf.event, Event.within, Index.eval]

theorem Stmt.leaf_of_event {stmt : Stmt} : ∀ event ∈ stmt.events input env,
    ∃ leaf ∈ stmt.leaves env.length, ∃ inner,
      leaf.Has input (env ++ inner) ∧ event = leaf.event input (env ++ inner) := by
  induction stmt generalizing env <;>
    simp only [leaves, events, List.forall_mem_append, List.forall_mem_map, List.forall_mem_flatMap]
  case skip | lookup => simp
  case store => simp [Leaf.Has, Leaf.event]
  case seq first second =>
    constructor <;> intro event happens
    · obtain ⟨leaf, member, inner, has, rfl⟩ := first event happens
      exact ⟨_, List.mem_append_left _ (List.mem_map_of_mem member), inner, has, rfl⟩
    · obtain ⟨leaf, member, inner, has, rfl⟩ := second event happens
      exact ⟨_, List.mem_append_right _ (List.mem_map_of_mem member), inner, has, rfl⟩
  case when ih =>
    intro event member
    obtain ⟨passes, happens⟩ := List.mem_ite_nil_right.1 member
    clear member
    obtain ⟨leaf, member, inner, has, rfl⟩ := ih event happens
    exact ⟨_, List.mem_map_of_mem member, inner, ⟨has.1, by simp [passes, has.2]⟩, rfl⟩
  case loop ih =>
    intro index within event happens
    obtain ⟨leaf, member, inner, has, rfl⟩ := ih event happens
    simp only [List.length_append, List.length_singleton] at member
    refine ⟨_, List.mem_map_of_mem member, index :: inner, ?_, ?_⟩
    · simp_all [Leaf.Has]
    · simp [Leaf.event, Event.within, Index.eval]

theorem Stmt.leaf_of_step {stmt : Stmt} {step : Step} (member : step ∈ stmt.steps input env) :
    ∃ leaf ∈ stmt.leaves env.length, ∃ inner,
      leaf.Has input (env ++ inner) ∧ step = ⟨leaf.store, env ++ inner⟩ := by
  obtain ⟨event, happens, same⟩ := List.mem_map.1 (stmt.steps_eq ▸ member)
  obtain ⟨leaf, member, inner, has, rfl⟩ := leaf_of_event event happens
  exact ⟨leaf, member, inner, has, same.symm⟩

theorem Stmt.step_mem {stmt : Stmt} {leaf : Leaf} (member : leaf ∈ stmt.leaves env.length)
    {inner : List Int} (has : leaf.Has input (env ++ inner)) :
    ⟨leaf.store, env ++ inner⟩ ∈ stmt.steps input env :=
  stmt.steps_eq ▸ List.mem_map_of_mem (event_mem leaf member inner has)

/-- The leaves describe just these events. -/
def Describes (input : Input) (leaves : List Leaf) (events : List Event) : Prop :=
  Sorted events ∧ ∀ event, event ∈ events ↔
    ∃ leaf ∈ leaves, ∃ loops, leaf.Has input loops ∧ event = leaf.event input loops

theorem Stmt.describes (stmt : Stmt) : Describes input (stmt.leaves 0) (stmt.events input []) :=
  ⟨stmt.sorted, fun event => ⟨leaf_of_event (env := []) event,
    fun ⟨leaf, member, loops, has, same⟩ => same ▸ event_mem (env := []) leaf member loops has⟩⟩

end Sureloop
