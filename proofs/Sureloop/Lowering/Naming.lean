import Sureloop.Lowering.Languages

/-!
# From scoped statements to named ones

As the emitter's `Names` does, this gives each binder a name that no other has.
-/
namespace Sureloop.Lowering

variable {α ν : Type}

def Term.named (scope : List ν) : Term Nat → Term ν
  | .var slot => .lookup scope slot
  | .unbound => .unbound
  | .literal name => .literal name
  | .bool value => .bool value
  | .read array position => .read array (position.named scope)
  | .unary name a => .unary name (a.named scope)
  | .binary name a b => .binary name (a.named scope) (b.named scope)
  | .select test a b => .select (test.named scope) (a.named scope) (b.named scope)

def Scoped.binders : Scoped → Nat
  | .assign .. | .check _ => 0
  | .seq a b | .branch _ a b => a.binders + b.binders
  | .bind _ body | .declare body | .loop _ _ body => body.binders + 1

/-- `scope` names the slots. The binders are called `spell next`, `spell (next + 1)` and so on. -/
def Scoped.named (spell : Nat → ν) (scope : List ν) (next : Nat) : Scoped → Named ν
  | .assign slot value =>
    match scope[slot]? with
    | some name => .assign name (value.named scope)
    | none => .check .unbound
  | .check test => .check (test.named scope)
  | .seq a b => .seq (a.named spell scope next) (b.named spell scope (next + a.binders))
  | .branch test a b =>
    .branch (test.named scope) (a.named spell scope next) (b.named spell scope (next + a.binders))
  | .bind value body =>
    .seq (.assign (spell next) (value.named scope))
      (body.named spell (scope ++ [spell next]) (next + 1))
  | .declare body =>
    .seq (.declare (spell next)) (body.named spell (scope ++ [spell next]) (next + 1))
  | .loop start stop body =>
    .loop (spell next) (start.named scope) (stop.named scope)
      (body.named spell (scope ++ [spell next]) (next + 1))

/-- The names in scope differ from each other, and from all that are still to be given. -/
structure Distinct (spell : Nat → ν) (scope : List ν) (next : Nat) : Prop where
  injective : Function.Injective spell
  nodup : scope.Nodup
  unused : ∀ number, next ≤ number → spell number ∉ scope

variable {spell : Nat → ν} {scope : List ν} {next : Nat}

theorem Distinct.skip (distinct : Distinct spell scope next) (count : Nat) :
    Distinct spell scope (next + count) :=
  { distinct with unused := fun number _ => distinct.unused number (by omega) }

theorem Distinct.push (distinct : Distinct spell scope next) :
    Distinct spell (scope ++ [spell next]) (next + 1) where
  injective := distinct.injective
  nodup := by grind [distinct.nodup, distinct.unused next]
  unused number later := by grind [distinct.unused number, @distinct.injective number next]

theorem Distinct.range (injective : Function.Injective spell) :
    ∀ count, Distinct spell ((List.range count).map spell) count
  | 0 => ⟨injective, by simp, by simp⟩
  | count + 1 => by simpa [List.range_succ] using (range injective count).push

theorem Term.eval_named (world : World α) (store : Variables ν α) (term : Term Nat) :
    (term.named scope).eval world store = term.eval world (Stack.read (scope.map store)) := by
  induction term with
  | var slot => cases found : scope[slot]? <;> simp [named, lookup, eval, Stack.read, found]
  | _ => simp only [named, eval, *]

/-- Two loops whose iterations correspond have results that correspond. -/
theorem foldlM_corresponds {σ τ ι : Type} (view : σ → τ) {f : σ → ι → Option σ}
    {g : τ → ι → Option τ} (each : ∀ state i, (f state i).map view = g (view state) i)
    (indices : List ι) (state : σ) :
    (indices.foldlM f state).map view = indices.foldlM g (view state) := by
  induction indices generalizing state with
  | nil => rfl
  | cons i later rest =>
    rw [List.foldlM_cons, List.foldlM_cons, ← each]
    cases f state i <;> simp [rest]

variable [DecidableEq ν]

theorem map_set_of_not_mem {name : ν} (absent : name ∉ scope) (store : Variables ν α)
    (value : Option α) : scope.map (store.set name value) = scope.map store :=
  List.map_congr_left fun _ _ => by grind [Variables.set]

theorem map_set_of_nodup (nodup : scope.Nodup) {slot : Nat} (inside : slot < scope.length)
    (store : Variables ν α) (value : Option α) :
    scope.map (store.set scope[slot] value) = (scope.map store).set slot value := by
  refine List.ext_getElem (by simp) fun other _ _ => ?_
  simp [Variables.set, List.getElem_set, List.getElem_inj nodup, eq_comm]

/-- A binder's body, run in the flat store, looks from outside as if a slot came and went. -/
theorem enter_scope {name : ν} (absent : name ∉ scope)
    {flat : Variables ν α → Option (Variables ν α)} {stacked : Stack α → Option (Stack α)}
    (body : ∀ store, (flat store).map (scope ++ [name]).map = stacked ((scope ++ [name]).map store))
    (store : Variables ν α) (value : Option α) :
    (flat (store.set name value)).map scope.map =
      (stacked (scope.map store ++ [value])).map (·.dropLast) := by
  have pushed : (scope ++ [name]).map (store.set name value) = scope.map store ++ [value] := by
    simp [map_set_of_not_mem absent, Variables.set]
  rw [← pushed, ← body]
  cases flat (store.set name value) <;> simp

/-- From any store, the named statement fails just if the scoped one does, and otherwise leaves the
same values in the variables in scope. What other names held at the start does not matter. -/
theorem Scoped.run_named (world : World α) (statement : Scoped)
    (distinct : Distinct spell scope next) (store : Variables ν α) :
    ((statement.named spell scope next).run world store).map scope.map =
      statement.run world (scope.map store) := by
  induction statement generalizing scope next store with
  | assign slot value =>
    by_cases inside : slot < scope.length
    · simp [named, run, Named.run, inside, Term.eval_named, Function.comp_def,
        map_set_of_nodup distinct.nodup]
    · simp [named, run, Named.run, inside, Term.eval]
  | check test => simp [named, run, Named.run, Term.eval_named, Function.comp_def]
  | seq a b first second =>
    simp only [named, run, Named.run, ← first distinct]
    cases (a.named spell scope next).run world store <;> simp [second (distinct.skip _)]
  | branch test a b yes no =>
    simp [named, run, Named.run, Term.eval_named, Function.comp_def, apply_ite (Option.map _),
      yes distinct, no (distinct.skip _)]
  | bind value body inner =>
    simp only [named, run, Named.run, Term.eval_named]
    cases value.eval world (Stack.read (scope.map store)) with
    | none => rfl
    | some x => exact enter_scope (distinct.unused _ (Nat.le_refl _)) (inner distinct.push) store _
  | declare body inner =>
    exact enter_scope (distinct.unused _ (Nat.le_refl _)) (inner distinct.push) store _
  | loop start stop body inner =>
    simp only [named, run, Named.run, Term.eval_named, Option.map_bind, Function.comp_def]
    congr; funext low; congr; funext high
    exact foldlM_corresponds scope.map (fun store _ =>
      enter_scope (distinct.unused _ (Nat.le_refl _)) (inner distinct.push) store _) _ store

end Sureloop.Lowering
