import Sureloop.Conflicts

/-!
# Between formulas and values

Formulas up to rearrangement obey the laws of a reduction, so what is proved of all lawful scalars
holds of them.
-/
namespace Sureloop

variable {α β : Type} {input : Input} {reorders : List Nat}

structure Homomorphism (f : α → β) (s : Scalars α) (t : Scalars β) : Prop where
  ofInt (i) : f (s.ofInt i) = t.ofInt i
  literal (name) : f (s.literal name) = t.literal name
  unary (name a) : f (s.unary name a) = t.unary name (f a)
  binary (name a b) : f (s.binary name a b) = t.binary name (f a) (f b)
  choose (c a b) : f (s.choose c a b) = t.choose (f c) (f a) (f b)
  isError (a) : s.isError a = t.isError (f a)
  blank : f s.blank = t.blank

def State.map (f : α → β) (state : State α) : State β := ⟨fun place => f (state.memory place), state.failed⟩

theorem Homomorphism.run {f : α → β} {s t} (h : Homomorphism f s t) (kernel : Kernel) (arguments)
    (steps : List Step) : run input t (kernel.start t (f ∘ arguments)) steps =
      (run input s (kernel.start s arguments) steps).map f := by
  have value (memory : Place → α) (env) (e : Expr) :
      e.eval input t env (fun place => f (memory place)) = f (e.eval input s env memory) := by
    induction e <;> simp only [Expr.eval, h.ofInt, h.literal, h.unary, h.binary, h.choose, *]
  have start : kernel.start t (f ∘ arguments) = (kernel.start s arguments).map f := by
    simp [Kernel.start, State.map, apply_ite f, h.blank]
  rw [start]
  exact List.foldl_hom (State.map f) fun state step => by
    simp [Step.run, State.map, value, apply_ite f, h.isError]

def rearrangements (reorders : List Nat) : Setoid Formula := ⟨Rearranges reorders, .refl, .symm, .trans⟩

/-- Formulas up to rearrangement. -/
def classes (isError : Formula → Bool) (same : ∀ a b, Rearranges reorders a b → isError a = isError b) :
    Scalars (Quotient (rearrangements reorders)) where
  ofInt value := .mk _ (.ofInt value)
  literal name := .mk _ (.literal name)
  unary name := .lift (fun a => .mk _ (.unary name a)) fun _ _ h => Quotient.sound (.unary name h)
  binary name := .lift₂ (fun a b => .mk _ (.binary name a b))
    fun _ _ _ _ g h => Quotient.sound (.binary name g h)
  choose := .lift (fun t => Quotient.lift₂ (fun a b => .mk _ (.choose t a b))
      fun _ _ _ _ g h => Quotient.sound (.choose (.refl t) g h))
    fun _ _ h => by
      funext a b
      obtain ⟨a⟩ := a; obtain ⟨b⟩ := b
      exact Quotient.sound (.choose h (.refl a) (.refl b))
  isError := Quotient.lift isError same
  blank := .mk _ .blank

theorem classes_reorder {isError same name} (member : name ∈ reorders) :
    (classes (reorders := reorders) isError same).Reorders name where
  comm := by rintro ⟨_⟩ ⟨_⟩; exact Quotient.sound (.comm _ _ member)
  assoc := by rintro ⟨_⟩ ⟨_⟩ ⟨_⟩; exact Quotient.sound (.assoc _ _ _ member)
  distribute := by rintro ⟨_⟩ ⟨_⟩ ⟨_⟩ ⟨_⟩; exact Quotient.sound (.distribute _ _ _ _ member)
  interchange := by rintro ⟨_⟩ ⟨_⟩ ⟨_⟩ ⟨_⟩ ⟨_⟩ ⟨_⟩; exact Quotient.sound (.interchange ..)

theorem run_classes (kernel : Kernel) {isError same} (steps : List Step) :
    let scalars := classes (reorders := reorders) isError same
    run input scalars (kernel.start scalars (Quotient.mk _ ∘ .argument)) steps =
      (kernel.outcome input isError steps).map (Quotient.mk _) :=
  Homomorphism.run (by constructor <;> intros <;> rfl) ..

end Sureloop
