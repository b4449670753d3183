import Sureloop.History

/-!
# When other storage keeps every read's value

Each event of the target says which cell of the source it stores, and as of which time in the
source's run. That one idea covers reordering, scalar expansion, privatisation, sliding windows and
recomputation.
-/
namespace Sureloop

variable {α : Type}

/-- The order in which cells take one place. -/
inductive Turn where
  | own | rising | falling

def Turn.Allows : Turn → Place → Place → Prop
  | .own, a, b => a = b
  | .rising, a, b => a.1 = b.1 ∧ ¬ b.2 < a.2
  | .falling, a, b => a.1 = b.1 ∧ ¬ a.2 < b.2

theorem Turn.Allows.antisymm {turn : Turn} {a b : Place} :
    turn.Allows a b → turn.Allows b a → a = b := by
  cases turn <;> simp only [Allows, Prod.ext_iff] <;> grind

/-- An event runs the source's event at `time`, or else moves the value that `cell` has then. -/
structure Role where
  time : List Int
  isRun : Bool
  cell : Place
  /-- Each place that it reads, with the source's cell that is meant. -/
  reads : List (Place × Place)

def Role.past (role : Role) : Event → Prop := Past role.time role.isRun

/-- Two runs, of which the target is to stand for the source. -/
structure Pairing (α : Type) extends World α where
  source : List Event
  target : List Event
  role : Event → Role
  arguments : List Nat
  turn : Nat → Turn

namespace Pairing

variable (p : Pairing α)

noncomputable def claimed (event : Event) : α :=
  p.content p.source (p.role event).past (p.role event).cell

/-- The event puts the cell in the place. -/
def Puts (event : Event) (place cell : Place) : Prop :=
  event ∈ p.target ∧ event.writes p.input = place ∧ (p.role event).cell = cell

/-- If `a` wrote the place, a later use of it is for a later cell, or a later value of the same. -/
def InTurn (a : Event) (place cell : Place) (past : Event → Prop) : Prop :=
  a.writes p.input = place → (p.turn place.1).Allows (p.role a).cell cell ∧
    ((p.role a).cell = cell → ∀ event, (p.role a).past event → past event)

structure Faithful : Prop where
  sourceSorted : Sorted p.source
  targetSorted : Sorted p.target
  blank : ∀ a b : Place, a.1 ∉ p.arguments → b.1 ∉ p.arguments → p.start.memory a = p.start.memory b
  reads : ∀ e ∈ p.target, ∀ read ∈ (p.role e).reads, read.1 ∈ e.reads p.input
  computes : ∀ e ∈ p.target, ∀ memory : Place → α,
    (∀ read ∈ (p.role e).reads, memory read.1 = p.content p.source (Past (p.role e).time false) read.2) →
    e.store.value.eval p.input p.scalars e.loops memory = p.claimed e
  runs : ∀ e ∈ p.target, (p.role e).isRun → ∃ own ∈ p.source, own.time = (p.role e).time ∧
    own.writes p.input = (p.role e).cell ∧ own.store.guarded = e.store.guarded
  moves : ∀ e ∈ p.target, e.store.guarded → (p.role e).isRun
  writesInPlace : ∀ e ∈ p.target, (e.writes p.input).1 ∈ p.arguments →
    (p.role e).isRun ∧ (p.role e).cell = e.writes p.input
  readsInPlace : ∀ e ∈ p.target, ∀ read ∈ (p.role e).reads, read.1.1 ∈ p.arguments → read.2 = read.1
  covers : ∀ own ∈ p.source, own.store.guarded ∨ (own.writes p.input).1 ∈ p.arguments →
    ∃ e ∈ p.target, (p.role e).isRun ∧ (p.role e).time = own.time ∧
      ((own.writes p.input).1 ∈ p.arguments → (e.writes p.input).1 ∈ p.arguments)
  order : ∀ a ∈ p.target, ∀ b ∈ p.target, a.time < b.time →
    ((a.writes p.input).1 ∈ p.arguments ∧ a.Disturbs p.input b.toStep) ∨
    ((b.writes p.input).1 ∈ p.arguments ∧ b.Disturbs p.input a.toStep) →
    (p.role a).time < (p.role b).time
  turns : ∀ a ∈ p.target, ∀ b ∈ p.target, a.time < b.time → (a.writes p.input).1 ∉ p.arguments →
    p.InTurn a (b.writes p.input) (p.role b).cell (p.role b).past ∧
    ∀ read ∈ (p.role b).reads, p.InTurn a read.1 read.2 (Past (p.role b).time false)
  supplied : ∀ e ∈ p.target, ∀ read ∈ (p.role e).reads, read.1.1 ∉ p.arguments →
    ∀ own ∈ p.source, own.time < (p.role e).time → own.writes p.input = read.2 →
    ∃ other, p.Puts other read.1 read.2 ∧ other.time < e.time ∧ (p.role other).past own
  started : ∀ e ∈ p.target, ∀ read ∈ (p.role e).reads, read.1.1 ∉ p.arguments →
    (p.turn read.1.1 = .own ∧ read.2.1 ∉ p.arguments) ∨
    ∃ other, p.Puts other read.1 read.2 ∧ other.time < e.time

variable {p}

/-- A place holds a cell's value if its last writer has seen just the writes that it should. -/
private theorem holds_cell (f : p.Faithful) {done past : Event → Prop} {place cell : Place}
    (closedDone : Closed done) (closedPast : Closed past)
    (right : ∀ e ∈ p.target, done e → p.stored p.target e = p.claimed e)
    (unwritten : (∀ e ∈ p.target, done e → e.writes p.input ≠ place) →
      p.start.memory place = p.start.memory cell ∧
        ∀ own ∈ p.source, past own → own.writes p.input ≠ cell)
    (written : ∀ last, World.IsLast p.input p.target done place last → (p.role last).cell = cell ∧
      ∀ own ∈ p.source, own.writes p.input = cell → ((p.role last).past own ↔ past own)) :
    p.content p.target done place = p.content p.source past cell := by
  obtain ⟨none, same⟩ | ⟨last, isLast, same⟩ := p.last_writer f.targetSorted closedDone place
  · obtain ⟨_, initial⟩ | ⟨own, isLast, _⟩ := p.last_writer f.sourceSorted closedPast cell
    · rw [same, initial, (unwritten none).1]
    · exact absurd isLast.2.2.1 ((unwritten none).2 own isLast.1 isLast.2.1)
  · rw [same, right last isLast.1 isLast.2.1, claimed, (written last isLast).1]
    exact p.content_congr f.sourceSorted (Past.closed _ _) closedPast (written last isLast).2

private theorem Faithful.trichotomy (f : p.Faithful) {a b : Event} (first : a ∈ p.target)
    (second : b ∈ p.target) : a.time < b.time ∨ a = b ∨ b.time < a.time := by
  have := f.targetSorted.unique first second; grind

private theorem Faithful.writer (f : p.Faithful) {own : Event} (member : own ∈ p.source)
    (argument : (own.writes p.input).1 ∈ p.arguments) :
    ∃ e ∈ p.target, (p.role e).time = own.time ∧ e.writes p.input = own.writes p.input := by
  obtain ⟨e, happens, isRun, time, kept⟩ := f.covers own member (.inr argument)
  obtain ⟨same, sameMember, sameTime, cell, _⟩ := f.runs e happens isRun
  obtain rfl := f.sourceSorted.unique sameMember member (sameTime.trans time)
  exact ⟨e, happens, time, by rw [cell, (f.writesInPlace e happens (kept argument)).2]⟩

private theorem holds_argument (f : p.Faithful) {done past : Event → Prop} {place : Place}
    (closedDone : Closed done) (closedPast : Closed past) (argument : place.1 ∈ p.arguments)
    (right : ∀ e ∈ p.target, done e → p.stored p.target e = p.claimed e)
    (agree : ∀ e ∈ p.target, e.writes p.input = place →
      ∀ own : Event, own.time = (p.role e).time → (done e ↔ past own)) :
    p.content p.target done place = p.content p.source past place := by
  refine holds_cell f closedDone closedPast right (fun none => ⟨rfl, ?_⟩) ?_
  · rintro own member before rfl
    obtain ⟨e, happens, time, same⟩ := f.writer member argument
    exact none e happens ((agree e happens same own time.symm).2 before) same
  · rintro last ⟨happens, isDone, rfl, latest⟩
    obtain ⟨isRun, cell⟩ := f.writesInPlace last happens argument
    refine ⟨cell, fun own member same => ?_⟩
    obtain ⟨e, alsoHappens, time, writes⟩ := f.writer member (same ▸ argument)
    rw [same] at writes
    rw [← agree e alsoHappens writes own time.symm]
    have sooner := fun h => f.order e alsoHappens last happens h (.inl ⟨writes ▸ argument, .inl writes⟩)
    have later := fun h => f.order last happens e alsoHappens h (.inl ⟨argument, .inl writes.symm⟩)
    have := f.trichotomy alsoHappens happens
    have := latest e alsoHappens
    have := closedDone e last
    simp only [Role.past, Past, isRun, ← time, true_and]; grind

private theorem holds_local (f : p.Faithful) {e : Event} (happens : e ∈ p.target)
    {read : Place × Place} (member : read ∈ (p.role e).reads) (isLocal : read.1.1 ∉ p.arguments)
    (right : ∀ other ∈ p.target, Past e.time false other → p.stored p.target other = p.claimed other) :
    p.content p.target (Past e.time false) read.1 =
      p.content p.source (Past (p.role e).time false) read.2 := by
  have supplied := f.supplied e happens read member isLocal
  have started := f.started e happens read member isLocal
  refine holds_cell f (Past.closed _ _) (Past.closed _ _) right (fun none => ⟨?_, ?_⟩) ?_
  · obtain ⟨_, alsoLocal⟩ | ⟨other, puts, sooner⟩ := started
    · exact f.blank _ _ isLocal alsoLocal
    · exact absurd puts.2.1 (none other puts.1 (.inl sooner))
  · intro own happened before same
    obtain ⟨other, puts, sooner, _⟩ := supplied own happened (by simpa [Past] using before) same
    exact none other puts.1 (.inl sooner) puts.2.1
  rintro last ⟨lastHappens, isDone, writes, latest⟩
  have toRead := (f.turns last lastHappens e happens (by simpa [Past] using isDone)
    (writes ▸ isLocal)).2 read member writes
  have toLast (other) (puts : p.Puts other read.1 read.2) (sooner : other.time < e.time) :
      (p.role last).cell = read.2 ∧ ∀ own, (p.role other).past own → (p.role last).past own := by
    obtain order | rfl | order := f.trichotomy puts.1 lastHappens
    · have turn := (f.turns other puts.1 last lastHappens order (puts.2.1 ▸ isLocal)).1
        (puts.2.1.trans writes.symm)
      rw [writes, puts.2.2] at turn
      have cell := toRead.1.antisymm turn.1
      exact ⟨cell, turn.2 cell.symm⟩
    · exact ⟨puts.2.2, fun _ => id⟩
    · exact absurd order (latest other puts.1 (.inl sooner) puts.2.1)
  have cell : (p.role last).cell = read.2 := by
    obtain ⟨own, _⟩ | ⟨other, puts, sooner⟩ := started
    · simpa only [own, Turn.Allows] using toRead.1
    · exact (toLast other puts sooner).1
  refine ⟨cell, fun own happened same => ⟨toRead.2 cell own, fun before => ?_⟩⟩
  obtain ⟨other, puts, sooner, seen⟩ := supplied own happened (by simpa [Past] using before) same
  exact (toLast other puts sooner).2 own seen

/-- Every event of the target stores the value that it stands for. -/
theorem Faithful.stores (f : p.Faithful) : ∀ e ∈ p.target, p.stored p.target e = p.claimed e := by
  refine f.targetSorted.induction fun e happens earlier => f.computes e happens _ fun read member => ?_
  have right (other) (member : other ∈ p.target) (sooner : Past e.time false other) :=
    earlier other member (by simpa [Past] using sooner)
  by_cases argument : read.1.1 ∈ p.arguments
  case neg => exact holds_local f happens member argument right
  rw [f.readsInPlace e happens read member argument]
  refine holds_argument f (Past.closed _ _) (Past.closed _ _) argument right
    fun other alsoHappens writes own time => ?_
  have disturbs : (other.writes p.input).1 ∈ p.arguments ∧ other.Disturbs p.input e.toStep :=
    ⟨writes ▸ argument, .inr (writes ▸ f.reads e happens read member)⟩
  have sooner := fun h => f.order other alsoHappens e happens h (.inl disturbs)
  have later := fun h => f.order e happens other alsoHappens h (.inr disturbs)
  have := f.trichotomy alsoHappens happens
  simp only [Past, time]; grind

private theorem Faithful.stores_own (f : p.Faithful) {e : Event} (happens : e ∈ p.target)
    (isRun : (p.role e).isRun) : ∃ own ∈ p.source, own.time = (p.role e).time ∧
      own.store.guarded = e.store.guarded ∧ p.stored p.source own = p.stored p.target e := by
  obtain ⟨own, member, time, cell, guarded⟩ := f.runs e happens isRun
  refine ⟨own, member, time, guarded, ?_⟩
  rw [f.stores e happens, claimed, Role.past, isRun, ← time, ← cell,
    p.content_after f.sourceSorted member]

theorem Faithful.same_failure (f : p.Faithful) :
    (p.finish p.target).failed = (p.finish p.source).failed := by
  rw [Bool.eq_iff_iff, p.failed_iff f.targetSorted, p.failed_iff f.sourceSorted]
  refine or_congr_right ⟨fun ⟨e, happens, guarded, fails⟩ => ?_, fun ⟨own, member, guarded, fails⟩ => ?_⟩
  · obtain ⟨own, member, _, same, value⟩ := f.stores_own happens (f.moves e happens guarded)
    exact ⟨own, member, same ▸ guarded, value ▸ fails⟩
  · obtain ⟨e, happens, isRun, time, _⟩ := f.covers own member (.inl guarded)
    obtain ⟨other, alsoMember, sameTime, same, value⟩ := f.stores_own happens isRun
    obtain rfl := f.sourceSorted.unique alsoMember member (sameTime.trans time)
    exact ⟨e, happens, same ▸ guarded, value ▸ fails⟩

theorem Faithful.same_arguments (f : p.Faithful) {place : Place} (argument : place.1 ∈ p.arguments) :
    (p.finish p.target).memory place = (p.finish p.source).memory place := by
  rw [← p.content_all, ← p.content_all]
  exact holds_argument f (fun _ _ _ => id) (fun _ _ _ => id) argument
    (fun e happens _ => f.stores e happens) (by simp)

end Pairing

end Sureloop
