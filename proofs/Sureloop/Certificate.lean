import Sureloop.Arithmetic.Refutation
import Sureloop.Formulas
import Sureloop.Regrouping
import Sureloop.Safety
import Sureloop.Storage.Stages

/-!
# From arithmetic to `Kernel.Correct`

The scheduled program loses its filled buffers one by one, and what is left is compared with the
source. Hints only say where to look: with wrong ones, some obligation cannot be refuted.
-/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α}

/-- An input whose tables are constant. -/
structure Example where
  sizes : List Int
  tables : List Int

structure Hints where
  sample : Example
  /-- The operations by which the source's parallel loops reduce. -/
  combines : List Nat
  /-- Inner ones first. -/
  stages : List Stage
  /-- Where a reduction's steps change their order: the source in the new order. -/
  regrouped : Option (Stmt × Relocation)
  relocation : Relocation

def Example.asInput (sample : Example) : Input :=
  ⟨(sample.sizes.getD · 0), fun table _ _ => sample.tables.getD table 0⟩

def Example.index (sample : Example) : Index → Index
  | .size number => .const (sample.sizes.getD number 0)
  | .entry table _ _ => .const (sample.tables.getD table 0)
  | .add a b => .add (sample.index a) (sample.index b)
  | .sub a b => .sub (sample.index a) (sample.index b)
  | .mul a b => .mul (sample.index a) (sample.index b)
  | .div a b => .div (sample.index a) (sample.index b)
  | .mod a b => .mod (sample.index a) (sample.index b)
  | .min a b => .min (sample.index a) (sample.index b)
  | .max a b => .max (sample.index a) (sample.index b)
  | .pick x y a b => .pick (sample.index x) (sample.index y) (sample.index a) (sample.index b)
  | other => other

def Example.cond (sample : Example) : Cond → Cond
  | .le a b => .le (sample.index a) (sample.index b)
  | .and a b => .and (sample.cond a) (sample.cond b)
  | .or a b => .or (sample.cond a) (sample.cond b)
  | other => other

theorem Example.holds_cond (sample : Example) (env) (cond : Cond) :
    (sample.cond cond).holds sample.asInput env = cond.holds sample.asInput env := by
  have same (index : Index) : (sample.index index).eval sample.asInput env = index.eval sample.asInput env := by
    induction index <;> simp only [Example.index, Index.eval, *] <;> rfl
  induction cond <;> simp only [Example.cond, Cond.holds, *]

def Kernel.satisfiability (kernel : Kernel) (hints : Hints) : List Obligation :=
  kernel.assumes.map fun assumption =>
    ⟨"the example breaks an assumption", (hints.sample.cond assumption).not⟩

def unstaged (stmt : Stmt) : List Stage → Stmt
  | [] => stmt
  | stage :: later => unstaged (stmt.unstaged stage.toHomes stage.path) later

def stagings (arguments : List Nat) (stmt : Stmt) : List Stage → List Obligation
  | [] => []
  | stage :: later =>
    .require s!"buffer {stage.buffer} is not a local copy of another"
      (!arguments.elem stage.buffer && !Nat.beq stage.address.buffer stage.buffer) ::
    (stmt.staging stage 0 .always stage.path ++
      stagings arguments (stmt.unstaged stage.toHomes stage.path) later)

def Kernel.compare (kernel : Kernel) (source target : Stmt) (hints : Relocation) : Comparison :=
  ⟨hints, source.leaves 0, target.leaves 0, kernel.arguments⟩

/-- In groups, so that Lean's kernel can skip to one without working out those before it. -/
def Kernel.obligations (kernel : Kernel) (hints : Hints) : List (List Obligation) :=
  let plain := unstaged kernel.scheduled hints.stages
  kernel.source.safety hints.combines 0 .always :: kernel.scheduled.safety kernel.reorders 0 .always ::
  stagings kernel.arguments kernel.scheduled hints.stages ::
  match hints.regrouped with
  | none => (kernel.compare kernel.source plain hints.relocation).obligations
  | some (middle, order) => (kernel.compare kernel.source middle order).regrouping kernel.reorders ::
    (kernel.compare middle plain hints.relocation).obligations

/-- What the caller sees of a state. -/
def State.Agrees (arguments : List Nat) (a b : State α) : Prop :=
  a.failed = b.failed ∧ ∀ place : Place, place.1 ∈ arguments → a.memory place = b.memory place

theorem State.Agrees.trans {arguments} {a b c : State α} (first : a.Agrees arguments b)
    (second : b.Agrees arguments c) : a.Agrees arguments c :=
  ⟨first.1.trans second.1, fun place member => (first.2 place member).trans (second.2 place member)⟩

private theorem top : Context input .always [] := fun _ => rfl

theorem agrees_unstaged {arguments : List Nat} {stmt : Stmt} {stages : List Stage}
    (met : Met input (stagings arguments stmt stages)) (start : State α) :
    (run input scalars start (stmt.steps input [])).Agrees arguments
      (run input scalars start ((unstaged stmt stages).steps input [])) := by
  induction stages generalizing stmt with
  | nil => exact ⟨rfl, fun _ _ => rfl⟩
  | cons stage _ ih =>
    simp only [stagings, met_cons, met_append, Obligation.require_iff] at met
    have ⟨isLocal, elsewhere⟩ : stage.buffer ∉ arguments ∧ stage.address.buffer ≠ stage.buffer := by
      grind [Nat.beq_refl]
    have near := Stmt.simulates_unstaged (scalars := scalars) (env := []) elsewhere met.2.1 top
      start start ⟨rfl, fun _ _ => rfl⟩
    exact .trans ⟨near.1, fun place member => near.2 place (by grind)⟩ (ih met.2.2)

theorem Kernel.agrees_compared {kernel : Kernel} {source target : Stmt} {hints : Relocation}
    (met : Met input (kernel.compare source target hints).obligations.flatten) (arguments : Place → α) :
    (run input scalars (kernel.start scalars arguments) (target.steps input [])).Agrees kernel.arguments
      (run input scalars (kernel.start scalars arguments) (source.steps input [])) := by
  have faithful := Comparison.faithful (world := ⟨input, scalars, kernel.start scalars arguments⟩)
    source.describes target.describes met fun _ _ a b => (if_neg a).trans (if_neg b).symm
  rw [Stmt.steps_eq, Stmt.steps_eq]
  exact ⟨faithful.same_failure, fun _ => faithful.same_arguments⟩

def AllRefuted (assumes : List Cond) (obligations : List Obligation) : Prop :=
  ∀ obligation ∈ obligations, Refuted assumes obligation.cond

theorem AllRefuted.of_isEmpty (assumes) (obligations : List Obligation)
    (empty : obligations.isEmpty = true) : AllRefuted assumes obligations := by
  simp_all [AllRefuted]

def anyOf (obligations : List Obligation) : Cond := .any (obligations.map (·.cond))

def anyOfFirst (count : Nat) (obligations : List Obligation) : Cond := anyOf (obligations.take count)

/-- The kernel forgets its work after each batch, which bounds its memory. -/
theorem AllRefuted.of_batch (assumes) (obligations : List Obligation) (count : Nat)
    (first : Refuted assumes (anyOfFirst count obligations))
    (rest : AllRefuted assumes (obligations.drop count)) : AllRefuted assumes obligations := by
  rw [← obligations.take_append_drop count]
  exact List.forall_mem_append.2
    ⟨fun _ member input admitted => (first input admitted).of_any (List.mem_map_of_mem member), rest⟩

theorem AllRefuted.of_all (assumes) (obligations : List Obligation)
    (whole : Refuted assumes (anyOf obligations)) : AllRefuted assumes obligations :=
  fun _ member input admitted => (whole input admitted).of_any (List.mem_map_of_mem member)

theorem AllRefuted.of_groups (assumes) (groups : List (List Obligation)) (count : Nat)
    (first : AllRefuted assumes (groups.take count).flatten)
    (rest : AllRefuted assumes (groups.drop count).flatten) : AllRefuted assumes groups.flatten := by
  rw [← groups.take_append_drop count, List.flatten_append]
  exact List.forall_mem_append.2 ⟨first, rest⟩

theorem Kernel.correct (kernel : Kernel) (hints : Hints)
    (satisfiable : AllRefuted [] [kernel.satisfiability hints].flatten)
    (refuted : AllRefuted kernel.assumes (kernel.obligations hints).flatten) : kernel.Correct := by
  refine ⟨⟨hints.sample.asInput, fun assumption member env => ?_⟩, fun input admitted => ?_⟩
  · simpa [Example.holds_cond] using
      satisfiable _ (List.mem_flatten_of_mem (.head _) (List.mem_map_of_mem member)) hints.sample.asInput (by simp) env
  have met : Met input (kernel.obligations hints).flatten := fun _ member => refuted _ member input admitted
  simp only [obligations, List.flatten_cons, met_append] at met
  obtain ⟨source, scheduled, staged, compared⟩ := met
  refine ⟨Stmt.safe (env := []) source top, Stmt.safe (env := []) scheduled top, ?_⟩
  intro isError same steps runs
  let scalars := classes isError same
  have laws : ∀ name ∈ kernel.reorders, scalars.Reorders name := fun _ => classes_reorder
  suffices agree : ∀ arguments, (run input scalars (kernel.start scalars arguments) steps).Agrees
      kernel.arguments (run input scalars (kernel.start scalars arguments) (kernel.source.steps input [])) by
    specialize agree (Quotient.mk _ ∘ .argument)
    rw [run_classes, run_classes] at agree
    exact ⟨agree.1, fun place member => Quotient.exact (agree.2 place member)⟩
  intro arguments
  simp only [(Stmt.interleavings (env := []) laws scheduled top runs).2]
  refine (agrees_unstaged staged _).trans ?_
  split at compared
  · exact agrees_compared compared arguments
  · rw [List.flatten_cons, met_append] at compared
    rw [kernel.source.steps_eq,
      ← Comparison.regroups laws (Stmt.describes _) (Stmt.describes _) compared.1, ← Stmt.steps_eq]
    exact agrees_compared compared.2 arguments

end Sureloop
