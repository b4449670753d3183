import Sureloop.Lowering.Guards
import Sureloop.Lowering.Naming

/-!
# Lowering keeps the result

An expression, its scoped statement and its named statement agree, on failure too.
-/
namespace Sureloop.Lowering

variable {α ν : Type} {world : World α} {stack inner : Stack α} {slots : List Nat}
  {loops : List Int}

/-- The prelude fails only if `result` is a failure. After it, the term has that result. -/
def Computes (world : World α) (stack : Stack α) (lowered : Lowered) (result : Option α) : Prop :=
  Ensures world (result = none) (Means world · lowered.value result) lowered.steps stack

/-- The slots hold the indices of the loops. -/
structure Holds (world : World α) (stack : Stack α) (slots : List Nat) (loops : List Int) :
    Prop where
  length : slots.length = loops.length
  means : ∀ number, Means world stack (.lookup slots number) (loops[number]?.map world.ofInt)

theorem Holds.mono (holds : Holds world stack slots loops) (inside : stack <+: inner) :
    Holds world inner slots loops :=
  ⟨holds.length, fun number => (holds.means number).mono inside⟩

theorem Holds.push (holds : Holds world stack slots loops) (i : Int) :
    Holds world (stack ++ [some (world.ofInt i)]) (slots ++ [stack.length]) (loops ++ [i]) := by
  refine ⟨by simp [holds.length], fun number => ?_⟩
  have outer := (holds.means number).mono (List.prefix_append stack [some (world.ofInt i)])
  have own := Means.top (world := world) stack (world.ofInt i)
  have length := holds.length
  rcases Nat.lt_trichotomy number loops.length with below | rfl | above
  · simpa [Term.lookup, List.getElem?_append_left, length, below] using outer
  · simpa [Term.lookup, length] using own
  · intro _ _
    rw [Term.lookup, List.getElem?_eq_none (by simp; omega), List.getElem?_eq_none (by simp; omega)]
    rfl

theorem Holds.range (world : World α) (loops : List Int) :
    Holds world (loops.map (some <| world.ofInt ·)) (List.range loops.length) loops := by
  refine ⟨by simp, ?_⟩
  rintro number _ ⟨more, rfl⟩
  by_cases below : number < loops.length <;>
    simp [Term.lookup, Term.eval, Stack.read, List.getElem?_append_left, below]

theorem share_computes {term : Term Nat} {result : Option α}
    (means : Means world stack term result) :
    Computes world stack (term.share stack.length) result := by
  unfold Term.share
  split <;> try exact means
  simp only [Computes, Ensures, means.here]
  cases result with
  | none => rfl
  | some value => exact .top stack value

theorem lowerGuard_computes {a b : Term Nat} {left right : Option α} (test name : Nat)
    (first : Means world stack a left) (second : Means world stack b right) :
    Computes world stack (lowerGuard test name stack.length a b)
      (left.bind fun x => right.bind fun y =>
        if world.isTrue (world.binary test x y) then some (world.binary name x y) else none) := by
  simp only [Computes, lowerGuard]
  refine (share_computes first).append (by simp +contextual) fun _ inside depth x => ?_
  rw [depth]
  refine (share_computes (second.mono inside)).append (by simp +contextual) fun _ inside _ y => ?_
  replace x := x.mono inside
  simp only [Ensures, Term.eval, x.here, y.here]
  cases left <;> cases right <;> try rfl
  split <;> simp_all [Means, Term.eval]

/-- The loop keeps the total in its slot, if each iteration computes its term. -/
theorem accumulate_run {start stop first : Term Nat} {low high value : Option α} {body : Lowered}
    {term : Int → Option α} (name : Nat) (starts : Means world stack start low)
    (stops : Means world stack stop high) (begins : Means world stack first value)
    (each : ∀ total i,
      Computes world (stack ++ [some total] ++ [some (world.ofInt i)]) body (term i)) :
    (accumulate name stack.length start stop first body).run world (stack ++ [world.fresh]) =
      (low.bind fun low => high.bind fun high => value.bind fun value =>
        (range (world.toInt low) (world.toInt high)).foldlM
          (fun total i => (term i).map (world.binary name total)) value).map
        (stack ++ [some ·]) := by
  simp only [accumulate, Scoped.run, begins _ (List.prefix_append ..)]
  cases value with
  | none => simp
  | some value =>
    simp [starts _ (List.prefix_append ..), stops _ (List.prefix_append ..), Function.comp_def]
    congr; funext low; congr; funext high
    refine (foldlM_corresponds (stack ++ [some ·]) (fun total i => ?_) _ value).symm
    have step : Computes world (stack ++ [some total] ++ [some (world.ofInt i)])
        ⟨body.steps, .binary name (.var stack.length) body.value⟩
        ((term i).map (world.binary name total)) :=
      (each total i).mono (by simp) fun _ inside means _ deeper => by
        have kept := (Means.top (world := world) stack total).mono (List.prefix_append ..)
          _ (inside.trans deeper)
        rw [Term.eval, kept, means _ deeper]
        rfl
    rw [step.assign (by simp)]
    cases term i <;> simp

/-- In any scope that holds the loop indices, a lowered expression computes its value. -/
theorem Expr.lower_computes (forced : Expr → Bool) (expr : Expr)
    (holds : Holds world stack slots loops) :
    Computes world stack (expr.lower forced slots stack.length) (expr.eval world loops) := by
  induction expr generalizing stack slots loops <;> simp only [Computes, lower, eval]
  case index number => exact holds.means number
  case literal | bool => exact fun _ _ => rfl
  case read a | unary a =>
    exact (a holds).mono (by simp +contextual) fun _ _ x _ deeper => by rw [Term.eval, x _ deeper]
  case binary a b =>
    refine (a holds).append (by simp +contextual) fun _ inside depth x => ?_
    rw [depth]
    refine (b (holds.mono inside)).mono (by simp +contextual) fun _ inside y _ deeper => ?_
    rw [Term.eval, x _ (inside.trans deeper), y _ deeper]
  case guarded test name _ _ a b =>
    refine (a holds).append (by simp +contextual) fun _ inside depth x => ?_
    rw [depth]
    refine (b (holds.mono inside)).append (by simp +contextual) fun _ inside depth y => ?_
    rw [depth]
    exact lowerGuard_computes test name (x.mono inside) y
  case select condition a b =>
    split
    next plain =>
      rw [← List.append_nil (lower ..).steps]
      refine (condition holds).append (by simp +contextual) fun _ inside depth x _ deeper => ?_
      have yes := a (holds.mono inside)
      have no := b (holds.mono inside)
      simp only [depth, List.isEmpty_iff] at plain
      simp only [Computes, plain, Ensures] at yes no
      simp only [Term.eval, List.append_nil, depth, x _ deeper, yes _ deeper, no _ deeper]
    next =>
      refine (condition holds).append (by simp +contextual) fun inner inside depth x => ?_
      rw [depth]
      have wider := (holds.mono inside).mono (List.prefix_append inner [world.fresh])
      have yes := (a wider).assign (slot := inner.length) (by simp)
      have no := (b wider).assign (slot := inner.length) (by simp)
      simp only [List.length_append, List.length_singleton] at yes no
      apply Ensures.scalar
      simp [Scoped.run, Lowered.assign, x _ (List.prefix_append ..), yes, no, Function.comp_def,
        apply_ite (Option.map _)]
  case fold name _ _ _ _ start stop first term =>
    refine (start holds).append (by simp +contextual) fun _ one depth low => ?_
    rw [depth]
    refine (stop (holds.mono one)).append (by simp +contextual) fun _ two depth high => ?_
    rw [depth]
    replace holds := holds.mono (one.trans two)
    refine (first holds).append (by simp +contextual) fun inner three depth value => ?_
    rw [depth]
    refine .scalar (accumulate_run name (low.mono (two.trans three)) (high.mono three) value ?_)
    intro total i
    simpa using term (((holds.mono three).mono (List.prefix_append inner [some total])).push i)

/-- The scoped statement fails just if the expression does. Otherwise it stores the expression's
value, and changes nothing else. -/
theorem Expr.run_scoped (world : World α) (forced : Expr → Bool) (expr : Expr) (loops : List Int)
    (old : Option α) :
    (expr.scoped forced loops.length).run world (loops.map (some <| world.ofInt ·) ++ [old]) =
      (expr.eval world loops).map (loops.map (some <| world.ofInt ·) ++ [some ·]) := by
  have holds := (Holds.range world loops).mono (List.prefix_append _ [old])
  simpa [Expr.scoped, Lowered.assign] using
    (expr.lower_computes forced holds).assign (slot := loops.length) (by simp)

/-- What the printer gets. The indices have the first `count` names, and the result the next. -/
def Expr.named (forced : Expr → Bool) (spell : Nat → ν) (count : Nat) (expr : Expr) : Named ν :=
  (expr.scoped forced count).named spell ((List.range (count + 1)).map spell) (count + 1)

/-- From any store in which the loop indices are set, whatever the other names hold or lack, the
named statement fails just if the expression does, and otherwise sets the result to its value. -/
theorem Expr.run_named [DecidableEq ν] (world : World α) (forced : Expr → Bool) {spell : Nat → ν}
    (injective : Function.Injective spell) (expr : Expr) (loops : List Int) (store : Variables ν α)
    (indices : ∀ number (_ : number < loops.length),
      store (spell number) = some (world.ofInt loops[number])) :
    ((expr.named forced spell loops.length).run world store).map (· (spell loops.length)) =
      (expr.eval world loops).map some := by
  have start : ((List.range (loops.length + 1)).map spell).map store =
      loops.map (some <| world.ofInt ·) ++ [store (spell loops.length)] := by
    simp only [List.range_succ, List.map_append]
    congr 1
    exact List.ext_getElem (by simp) fun number _ inside => by
      simpa using indices number (by simpa using inside)
  have same := (expr.scoped forced loops.length).run_named world
    (Distinct.range injective (loops.length + 1)) store
  rw [start, expr.run_scoped] at same
  simpa [Expr.named, Function.comp_def, Stack.read] using
    congrArg (Option.map (Stack.read · loops.length)) same

end Sureloop.Lowering
