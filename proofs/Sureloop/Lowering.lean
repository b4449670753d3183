import Sureloop.Semantics

/-!
# A checker for `Steps.Compute`

Each side becomes a decision tree over the values that it tests. The checker goes down every path of
the first, and follows the second with the same answers.
-/
namespace Sureloop.Lowering

variable {α : Type} (meaning : Meaning α) (start : Nat → α)

/-- In terms of what the names held at the start. -/
inductive Value where
  | var (name : Nat) | bool (value : Bool) | apply (name : Nat) (a b : Value)
  deriving DecidableEq

def Value.eval : Value → α
  | .var name => start name
  | .bool value => meaning.ofBool value
  | .apply name a b => meaning.apply name a.eval b.eval

inductive Tree where
  | done (value : Value) | failed (why : Failure) | test (value : Value) (yes no : Tree)

def Tree.run : Tree → Except Failure α
  | .done value => .ok (value.eval meaning start)
  | .failed why => .error why
  | .test value yes no => if meaning.isTrue (value.eval meaning start) then yes.run else no.run

def Tree.branch (yes no : Tree) : Value → Tree
  | .bool value => bif value then yes else no
  | value => .test value yes no

theorem Tree.run_branch (yes no : Tree) (value : Value) : (branch yes no value).run meaning start =
    if meaning.isTrue (value.eval meaning start) then yes.run meaning start else no.run meaning start := by
  cases value with
  | bool value => cases value <;> simp [branch, Value.eval, meaning.isTrue_ofBool]
  | _ => rfl

def Term.tree (names : Nat → Value) (next : Value → Tree) : Term → Tree
  | .var name => next (names name)
  | .bool value => next (.bool value)
  | .apply name a b => a.tree names fun x => b.tree names fun y => next (.apply name x y)
  | .select test a b => test.tree names (.branch (a.tree names next) (b.tree names next))
  | .bind name value body => value.tree names fun x => body.tree (assign names name x) next
  | .require why test body => test.tree names (.branch (body.tree names next) (.failed why))

def Steps.tree (names : Nat → Value) (next : (Nat → Value) → Tree) : Steps → Tree
  | .skip => next names
  | .assign name value => value.tree names fun x => next (Lowering.assign names name x)
  | .seq first second => first.tree names fun later => second.tree later next
  | .branch test yes no => test.tree names (.branch (yes.tree names next) (no.tree names next))

private theorem eval_assign (names : Nat → Value) (name x) :
    (fun other => (assign names name x other).eval meaning start) =
      assign (fun other => (names other).eval meaning start) name (x.eval meaning start) := by
  funext other; simp only [assign]; split <;> rfl

private theorem bind_assoc {β γ δ : Type} (a : Except Failure β) (f : β → Except Failure γ)
    (g : γ → Except Failure δ) : (a.bind f).bind g = a.bind fun x => (f x).bind g := by
  cases a <;> rfl

theorem Term.run_tree (term : Term) (names : Nat → Value) {next : Value → Tree} {rest}
    (same : ∀ x, (next x).run meaning start = rest (x.eval meaning start)) :
    (term.tree names next).run meaning start =
      (term.eval meaning fun name => (names name).eval meaning start).bind rest := by
  induction term generalizing names next rest with
  | var | bool => exact same _
  | apply name a b left right =>
    simp only [tree, eval, bind_assoc]
    exact left names fun x => right names fun y => same _
  | select test a b decide left right =>
    simp only [tree, eval, bind_assoc]
    exact decide names fun x => by rw [Tree.run_branch, left names same, right names same]; split <;> rfl
  | bind name value body first second =>
    simp only [tree, eval, bind_assoc]
    exact first names fun x => by rw [second _ same, eval_assign]
  | require why test body decide inner =>
    simp only [tree, eval, bind_assoc]
    exact decide names fun x => by rw [Tree.run_branch, inner names same]; split <;> rfl

theorem Steps.run_tree (steps : Steps) (names : Nat → Value) {next : (Nat → Value) → Tree} {rest}
    (same : ∀ later, (next later).run meaning start = rest fun name => (later name).eval meaning start) :
    (steps.tree names next).run meaning start =
      (steps.run meaning fun name => (names name).eval meaning start).bind rest := by
  induction steps generalizing names next rest with
  | skip => exact same _
  | assign name value =>
    simp only [tree, run, bind_assoc]
    exact value.run_tree meaning start names fun x => by rw [same, eval_assign]; rfl
  | seq a b first second =>
    simp only [tree, run, bind_assoc]
    exact first names fun later => second later same
  | branch test a b yes no =>
    simp only [tree, run, bind_assoc]
    exact test.run_tree meaning start names fun x => by
      rw [Tree.run_branch, yes names same, no names same]; split <;> rfl

abbrev Answers := List (Value × Bool)

/-- Whether `accept` holds of every way through the tree that keeps to the answers. -/
def Tree.all (accept : Answers → Option Value → Option Failure → Bool) (known : Answers) : Tree → Bool
  | .done value => accept known value none
  | .failed why => accept known none why
  | .test value yes no =>
    bif (value, true) ∈ known then yes.all accept known
    else bif (value, false) ∈ known then no.all accept known
    else yes.all accept ((value, true) :: known) && no.all accept ((value, false) :: known)

def Answers.Hold (known : Answers) : Prop :=
  ∀ answer ∈ known, meaning.isTrue (answer.1.eval meaning start) = answer.2

def outcome (value : Option Value) (why : Option Failure) : Except Failure α :=
  match value with
  | some value => .ok (value.eval meaning start)
  | none => .error (why.getD .raised)

theorem Tree.all_spec {accept} {known : Answers} {tree : Tree} (passes : tree.all accept known)
    (right : known.Hold meaning start) : ∃ more value why, Answers.Hold meaning start more ∧
      accept more value why ∧ tree.run meaning start = outcome meaning start value why := by
  induction tree generalizing known with
  | done | failed => exact ⟨known, _, _, right, passes, rfl⟩
  | test value _ _ yes no =>
    simp only [all, cond_eq_ite, decide_eq_true_eq] at passes
    split at passes
    · rw [run, if_pos (right (value, true) ‹_›)]; exact yes passes right
    split at passes
    · rw [run, if_neg (by simpa using right (value, false) ‹_›)]; exact no passes right
    rw [Bool.and_eq_true] at passes
    rw [run]; split
    · exact yes passes.1 (List.forall_mem_cons.2 ⟨‹_›, right⟩)
    · exact no passes.2 (List.forall_mem_cons.2 ⟨Bool.eq_false_iff.2 ‹_›, right⟩)

def Steps.check (steps : Steps) (result source : Term) : Bool :=
  (source.tree .var .done).all (known := []) fun known value why =>
    (value = none ∧ why = some .outOfBounds) ||
      (steps.tree .var (result.tree · .done)).all (fun _ own how => own = value ∧ how = why) known

theorem Steps.compute {steps : Steps} {result source : Term} (passes : steps.check result source) :
    steps.Compute result source := by
  intro α meaning start inBounds
  have whole (term : Term) (names : Nat → Value) := (term.run_tree meaning start names (next := .done)
    (rest := .ok) fun _ => rfl).trans (by cases term.eval meaning _ <;> rfl :
      _ = term.eval meaning fun name => (names name).eval meaning start)
  obtain ⟨known, value, why, right, accepted, expected⟩ := Tree.all_spec meaning start passes nofun
  replace expected : source.eval meaning start = _ := (whole source .var).symm.trans expected
  obtain crashes | follows := Bool.or_eq_true_iff.1 accepted
  · obtain ⟨rfl, rfl⟩ := of_decide_eq_true crashes
    exact absurd expected inBounds
  obtain ⟨_, _, _, _, same, found⟩ := Tree.all_spec meaning start follows right
  obtain ⟨rfl, rfl⟩ := of_decide_eq_true same
  exact (steps.run_tree meaning start .var (whole result)).symm.trans (found.trans expected.symm)

end Sureloop.Lowering
