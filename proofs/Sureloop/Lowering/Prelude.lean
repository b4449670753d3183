import Sureloop.Lowering.Languages

/-!
# What must run before a statement

A prelude is a list of steps. Each wraps what follows it, as in `_Prelude` of `lower/guards.py`.
-/
namespace Sureloop.Lowering

variable {α : Type}

inductive Step where
  | bind (value : Term Nat)
  | check (test : Term Nat)
  /-- A fresh scalar, and the statement that fills it. -/
  | scalar (fill : Scoped)

abbrev Prelude := List Step

def Prelude.around (statement : Scoped) : Prelude → Scoped
  | [] => statement
  | .bind value :: later => .bind value (around statement later)
  | .check test :: later => .seq (.check test) (around statement later)
  | .scalar fill :: later => .declare (.seq fill (around statement later))

/-- How many slots are in scope after the prelude, if `depth` are before it. -/
def Prelude.depth (depth : Nat) : Prelude → Nat
  | [] => depth
  | .check _ :: later => Prelude.depth depth later
  | _ :: later => Prelude.depth (depth + 1) later

/-- A term has this result here, and in every scope inside this one. -/
def Means (world : World α) (stack : Stack α) (term : Term Nat) (result : Option α) : Prop :=
  ∀ inner : Stack α, stack <+: inner → term.eval world inner.read = result

/-- The prelude either fails, and `excused` holds, or adds slots to the stack so that `goal` does.
It changes no slot that was there. -/
def Ensures (world : World α) (excused : Prop) (goal : Stack α → Prop) : Prelude → Stack α → Prop
  | [], stack => goal stack
  | .bind value :: later, stack =>
    match value.eval world stack.read with
    | none => excused
    | some x => Ensures world excused goal later (stack ++ [some x])
  | .check test :: later, stack =>
    if (test.eval world stack.read).any world.isTrue then Ensures world excused goal later stack
    else excused
  | .scalar fill :: later, stack =>
    (fill.run world (stack ++ [world.fresh]) = none ∧ excused) ∨
      ∃ x, fill.run world (stack ++ [world.fresh]) = some (stack ++ [some x]) ∧
        Ensures world excused goal later (stack ++ [some x])

variable {world : World α} {stack inner : Stack α} {term : Term Nat} {result : Option α}
  {steps later : Prelude} {excused weaker : Prop} {goal next : Stack α → Prop}

theorem Means.here (means : Means world stack term result) :
    term.eval world stack.read = result :=
  means stack List.prefix_rfl

theorem Means.mono (means : Means world stack term result) (inside : stack <+: inner) :
    Means world inner term result :=
  fun _ deeper => means _ (inside.trans deeper)

theorem Means.top (stack : Stack α) (value : α) :
    Means world (stack ++ [some value]) (.var stack.length) (some value) := by
  rintro _ ⟨more, rfl⟩
  simp [Term.eval, Stack.read]

/-- One prelude after another. -/
theorem Ensures.append (first : Ensures world excused goal steps stack) (excuse : excused → weaker)
    (second : ∀ inner, stack <+: inner → steps.depth stack.length = inner.length → goal inner →
      Ensures world weaker next later inner) :
    Ensures world weaker next (steps ++ later) stack := by
  induction steps generalizing stack with
  | nil => exact second stack List.prefix_rfl rfl first
  | cons step steps rest =>
    have grown {x} (inner) (inside : stack ++ [x] <+: inner) :=
      second inner ((List.prefix_append ..).trans inside)
    cases step <;> simp only [List.cons_append, Ensures, Prelude.depth] at first second grown ⊢
    · split at first
      · exact excuse first
      · exact rest first (by simpa using grown)
    · split at first
      · exact (if_pos ‹_›).mpr (rest first second)
      · exact (if_neg ‹_›).mpr (excuse first)
    · exact first.imp (.imp_right excuse) (.imp fun _ => .imp_right (rest · (by simpa using grown)))

theorem Ensures.mono (ensures : Ensures world excused goal steps stack) (excuse : excused → weaker)
    (implies : ∀ inner, stack <+: inner → goal inner → next inner) :
    Ensures world weaker next steps stack := by
  simpa using ensures.append (later := []) excuse fun inner inside _ => implies inner inside

/-- A fresh scalar that is filled with a result means that result. -/
theorem Ensures.scalar {fill : Scoped}
    (fills : fill.run world (stack ++ [world.fresh]) = result.map (stack ++ [some ·])) :
    Ensures world (result = none) (Means world · (.var stack.length) result) [.scalar fill]
      stack := by
  cases result with
  | none => exact .inl ⟨fills, rfl⟩
  | some value => exact .inr ⟨value, fills, .top stack value⟩

/-- After its prelude, a term is stored into a slot from outside, and the prelude's slots go. -/
theorem Ensures.assign {slot : Nat}
    (ensures : Ensures world (result = none) (Means world · term result) steps stack)
    (inside : slot < stack.length) :
    (steps.around (.assign slot term)).run world stack = result.map (stack.set slot <| some ·) := by
  induction steps generalizing stack with
  | nil => simp [Prelude.around, Scoped.run, inside, Means.here ensures]
  | cons step steps rest =>
    have grown {x} (ensures : Ensures world _ _ steps (stack ++ [x])) :=
      rest ensures (by simp; omega)
    cases step <;> simp only [Ensures, Prelude.around, Scoped.run] at ensures ⊢
    case bind =>
      split at ensures
      · simp [*]
      next found => simp [found, grown ensures, inside, Function.comp_def]
    case check test =>
      cases found : test.eval world stack.read <;> grind
    case scalar =>
      obtain ⟨fails, rfl⟩ | ⟨x, fills, ensures⟩ := ensures
      · simp [fails]
      · simp [fills, grown ensures, inside, Function.comp_def]

end Sureloop.Lowering
