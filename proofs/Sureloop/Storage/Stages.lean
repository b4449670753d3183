import Sureloop.Conflicts
import Sureloop.Obligations
import Sureloop.Storage.Copies

/-! # Takes one filled buffer out of a program, and says what that needs -/
namespace Sureloop

variable {α : Type} {input : Input} {scalars : Scalars α} {env : List Int}

/-- A hint. At the end of `path` stand a fill, a body and a drain, in that order. -/
structure Stage extends Homes where
  /-- At each `seq` on the way, whether to take the second part. -/
  path : List Bool
  /-- For each store of the fill, its loops' indices when it reaches a position in the buffer. -/
  fills : List (List Index)
  drains : List (List Index)

def Homes.stmt (homes : Homes) : Stmt → Stmt
  | .store one => .store (homes.store one)
  | .seq first second => .seq (homes.stmt first) (homes.stmt second)
  | .when test body => .when test (homes.stmt body)
  | .loop mode start stop body => .loop mode start stop (homes.stmt body)
  | other => other

theorem Homes.steps_stmt (homes : Homes) (stmt : Stmt) :
    (homes.stmt stmt).steps input env = (stmt.steps input env).map homes.step := by
  induction stmt generalizing env with
  | when => simp only [Homes.stmt, Stmt.steps]; split <;> simp [*]
  | _ => simp [Homes.stmt, Stmt.steps, List.map_flatMap, Homes.step, *]

def Stmt.neverReads (buffer : Nat) : Stmt → Bool
  | .store one => one.value.loads.all (!Nat.beq ·.buffer.id buffer)
  | .seq first second => first.neverReads buffer && second.neverReads buffer
  | .when _ body | .loop _ _ _ body => body.neverReads buffer
  | _ => true

theorem Stmt.simulates_self {buffer : Nat} {stmt : Stmt} (unread : stmt.neverReads buffer) :
    Simulates input scalars buffer (stmt.steps input env) (stmt.steps input env) := by
  induction stmt generalizing env with simp only [neverReads, Bool.and_eq_true] at unread
  | store => exact .single (by grind [Nat.beq_refl])
  | seq _ _ first second => exact (first unread.1).append (second unread.2)
  | when _ _ ih => simp only [steps]; split; exact ih unread; exact .nil
  | loop _ _ _ _ ih => exact .flatMap fun _ _ => ih unread
  | _ => exact .nil

/-- `outer` is the buffer's cell, and `inner` that of the home, if the store is a plain copy. -/
def Store.ends (store : Store) (isFill : Bool) : Option (Cell × Cell) :=
  match store.guarded, store.value with
  | false, .load origin => some (bif isFill then (store.target, origin) else (origin, store.target))
  | _, _ => none

namespace Stage

variable (stage : Stage) (depth : Nat) (context : Cond)

def copies (isFill : Bool) (store : Store) : Cond :=
  match store.ends isFill with
  | some (own, home) => .and (.ofBool (Nat.beq own.buffer.id stage.buffer))
      ((stage.cell own).address.meets home.address)
  | none => .never

/-- One of the copies reaches the cell of the buffer. -/
def reaches (isFill : Bool) (leaves : List Leaf) (cell : Cell) : Cond :=
  .any <| (leaves.zip (bif isFill then stage.fills else stage.drains)).map fun (leaf, hint) =>
    let loops := variables 0 depth ++ substAll cell.position hint
    match leaf.store.ends isFill with
    | some (own, _) => .and (cell.address.meets (own.address.subst loops)) (leaf.has loops)
    | none => .never

def aliases (writer reader : Leaf) : Cond :=
  let written := writer.store.target
  let home := ((stage.cell written).address.subst writer.own)
  let ys := reader.beside writer depth
  let rivals := reader.store.value.loads.filter fun cell =>
    Nat.beq home.buffer stage.address.buffer && Nat.beq (stage.cell cell).buffer.id home.buffer
  .and (.any <| rivals.map fun cell => .and (home.meets ((stage.cell cell).address.subst ys))
      ((writer.store.at writer.own).meets (cell.address.subst ys)).not) <|
    .and (writer.has writer.own) (.and (reader.has ys) context)

def own (fill body drain : List Leaf) : List Obligation :=
  let faulty (about : String) (fault : Store → Cond) (leaf : Leaf) : Obligation :=
    ⟨s!"store {leaf.store.id} {about} buffer {stage.buffer}",
      .and (fault leaf.store) (.and leaf.domain context)⟩
  let unreached (isFill : Bool) (leaves : List Leaf) (cells : List Cell) :=
    Cond.any <| (cells.filter (Nat.beq ·.buffer.id stage.buffer)).map fun cell =>
      (stage.reaches depth isFill leaves cell).not
  fill.map (faulty "does not fill" (stage.copies true · |>.not)) ++
  (drain.map (faulty "does not drain" (stage.copies false · |>.not)) ++
  ((body ++ drain).map (faulty "reads an unfilled cell of" (unreached true fill ·.value.loads)) ++
  (body.map (faulty "writes a cell that is not drained from" (unreached false drain [·.target])) ++
  body.flatMap fun writer => (body ++ drain).map fun reader =>
    ⟨s!"store {reader.store.id} misses what store {writer.store.id} wrote, by buffer {stage.buffer}",
      stage.aliases depth context writer reader⟩)))

end Stage

def Stmt.unstaged (homes : Homes) : Stmt → List Bool → Stmt
  | .when test body, path => .when test (body.unstaged homes path)
  | .loop mode start stop body, path => .loop mode start stop (body.unstaged homes path)
  | .seq first second, false :: path => .seq (first.unstaged homes path) second
  | .seq first second, true :: path => .seq first (second.unstaged homes path)
  | .seq _ (.seq body _), [] => homes.stmt body
  | other, _ => other

def Stmt.staging (stage : Stage) (depth : Nat) (context : Cond) : Stmt → List Bool → List Obligation
  | .when test body, path => body.staging stage depth (.and (test.scoped depth) context) path
  | .loop _ start stop body, path =>
    body.staging stage (depth + 1) (.and (.inLoop depth start stop) context) path
  | .seq first second, false :: path =>
    .require s!"buffer {stage.buffer} is read after its drain" (second.neverReads stage.buffer) ::
      first.staging stage depth context path
  | .seq first second, true :: path =>
    .require s!"buffer {stage.buffer} is read before its fill" (first.neverReads stage.buffer) ::
      second.staging stage depth context path
  | .seq fill (.seq body drain), [] =>
    stage.own depth context (fill.leaves depth) (body.leaves depth) (drain.leaves depth)
  | _, _ => [.require s!"buffer {stage.buffer} has no fill" false]

namespace Stage

variable {stage : Stage} {context : Cond}

private theorem copies_spec {isFill : Bool} {store : Store}
    (holds : (stage.copies isFill store).holds input env) :
    ∃ own home, store.ends isFill = some (own, home) ∧ own.buffer.id = stage.buffer ∧
      home.place input env = stage.place input (own.place input env) := by
  unfold copies at holds; split at holds
  · simp at holds; exact ⟨_, _, ‹_›, holds.1, holds.2.symm⟩
  · cases holds

private theorem ends_spec {isFill : Bool} {store : Store} {own home : Cell}
    (found : store.ends isFill = some (own, home)) : store.guarded = false ∧
      if isFill then store.target = own ∧ store.value = .load home
      else store.target = home ∧ store.value = .load own := by
  grind [Store.ends]

private theorem reaches_spec {isFill : Bool} {copies : Stmt} {cell : Cell} {inner : List Int}
    (holds : (stage.reaches env.length isFill (copies.leaves env.length) cell).holds input (env ++ inner)) :
    ∃ step ∈ copies.steps input env, ∃ own home, step.store.ends isFill = some (own, home) ∧
      own.place input step.loops = cell.place input (env ++ inner) := by
  simp only [reaches, Cond.holds_any, List.mem_map] at holds
  obtain ⟨_, ⟨⟨leaf, hint⟩, member, rfl⟩, holds⟩ := holds
  have loops : values input (env ++ inner) (variables 0 env.length ++ substAll cell.position hint) =
      env ++ values input (env ++ inner) (substAll cell.position hint) := by
    rw [values, List.map_append, ← values, values_first rfl]
  dsimp only at holds; split at holds
  · simp only [Cond.holds_and, Address.holds_meets, Address.eval_subst, Cell.eval_address,
      Leaf.holds_has, loops] at holds
    exact ⟨_, Stmt.step_mem (List.of_mem_zip member).1 holds.2, _, _, ‹_›, holds.1.symm⟩
  · cases holds

private theorem aliases_spec {writer reader : Leaf} {one two : List Int} {cell : Cell}
    (never : (stage.aliases env.length context writer reader).Impossible input)
    (known : Context input context env) (first : writer.Has input (env ++ one))
    (second : reader.Has input (env ++ two)) (member : cell ∈ reader.store.value.loads)
    (same : stage.place input (writer.store.target.place input (env ++ one)) =
      stage.place input (cell.place input (env ++ two))) :
    writer.store.target.place input (env ++ one) = cell.place input (env ++ two) := by
  have ids : (stage.cell writer.store.target).buffer.id = (stage.cell cell).buffer.id := by
    rw [← stage.place_cell, ← stage.place_cell] at same; exact congrArg Prod.fst same
  by_cases atHome : (stage.cell writer.store.target).buffer.id = stage.address.buffer
  case neg => grind [Homes.cell, Homes.place, Cell.place, Nat.beq_eq]
  have none := never (env ++ one ++ two)
  have context := List.append_assoc .. ▸ known (one ++ two)
  have left := Leaf.values_own first two
  have right := Leaf.values_beside first second
  simp only [aliases, Cond.holds_and, Leaf.holds_has, left, right, first, second, context, and_true,
    Cond.holds_any, not_exists, not_and, List.forall_mem_map] at none
  have none := none cell (List.mem_filter.2 ⟨member, by simp [Address.subst, Cell.address, ← ids, atHome]⟩)
  simpa only [Cond.holds_and, Cond.holds_not, Address.holds_meets, Address.eval_subst, Store.eval_at,
    Cell.eval_address, left, right, Homes.place_cell, same, true_and, true_imp_iff,
    Decidable.not_not] using none

private theorem simulates {fill body drain : Stmt} (elsewhere : stage.address.buffer ≠ stage.buffer)
    (met : Met input (stage.own env.length context (fill.leaves env.length) (body.leaves env.length)
      (drain.leaves env.length))) (known : Context input context env) :
    Simulates input scalars stage.buffer ((Stmt.seq fill (.seq body drain)).steps input env)
      ((stage.stmt body).steps input env) := by
  simp only [own, met_append, met_map, met_flatMap] at met
  obtain ⟨isFill, isDrain, filled, drained, alone⟩ := met
  have sound {fault : Cond} {leaf : Leaf} {inner} (has : leaf.Has input (env ++ inner))
      (never : (Cond.and fault (.and leaf.domain context)).Impossible input) :
      ¬ fault.holds input (env ++ inner) := by simpa [has.2, known inner] using never (env ++ inner)
  have current {leaf : Leaf} {inner} (member : leaf ∈ body.leaves env.length ++ drain.leaves env.length)
      (has : leaf.Has input (env ++ inner)) {cell} (isRead : cell ∈ leaf.store.value.loads) :
      stage.Current input (fill.steps input env) (body.steps input env) (cell.place input (env ++ inner)) := by
    refine ⟨fun own => ?_, fun step happens => ?_⟩
    · have reached := sound has (filled leaf member)
      simp only [Cond.holds_any, not_exists, not_and, List.forall_mem_map, Cond.holds_not,
        Decidable.not_not] at reached
      obtain ⟨step, happens, _, _, ends, same⟩ :=
        reaches_spec (reached cell (List.mem_filter.2 ⟨isRead, Nat.beq_eq.mpr own⟩))
      exact List.mem_map.2 ⟨step, happens, by rw [Step.writes, (ends_spec ends).2.1, same]⟩
    · obtain ⟨writer, isWriter, _, first, rfl⟩ := Stmt.leaf_of_step happens
      exact aliases_spec (alone writer isWriter leaf member) known first has isRead
  have draining {step} (happens : step ∈ drain.steps input env) :
      (stage.copies false step.store).holds input step.loops := by
    obtain ⟨leaf, member, _, has, rfl⟩ := Stmt.leaf_of_step happens
    simpa using sound has (isDrain leaf member)
  rw [stage.steps_stmt]
  refine staging elsewhere (fun step happens => ?_) (fun step happens => ?_)
    (fun step happens => ?_) (fun step happens own => ?_) <;>
    obtain ⟨leaf, member, inner, has, rfl⟩ := Stmt.leaf_of_step happens
  · obtain ⟨own, home, ends, isOwn, same⟩ := copies_spec (by simpa using sound has (isFill leaf member))
    obtain ⟨unguarded, rfl, value⟩ := ends_spec ends
    exact ⟨isOwn, unguarded, home, value, same⟩
  · exact List.forall_mem_map.2 fun _ => current (List.mem_append_left _ member) has
  · obtain ⟨own, home, ends, isOwn, same⟩ := copies_spec (draining happens)
    obtain ⟨unguarded, rfl, value⟩ := ends_spec ends
    exact ⟨_, isOwn, ⟨unguarded, own, value, rfl⟩, same,
      current (List.mem_append_right _ member) has (by simp [show leaf.store.value = _ from value, Expr.loads])⟩
  · have reached := sound has (drained leaf member)
    simp only [Cond.holds_any, not_exists, not_and, List.forall_mem_map, Cond.holds_not,
      Decidable.not_not] at reached
    obtain ⟨step, happens, _, _, ends, same⟩ :=
      reaches_spec (reached _ (List.mem_filter.2 ⟨.head _, Nat.beq_eq.mpr own⟩))
    obtain ⟨_, _, again, _, home⟩ := copies_spec (draining happens)
    cases ends.symm.trans again
    exact List.mem_map.2 ⟨step, happens, by rw [Step.writes, (ends_spec ends).2.1, home, same]; rfl⟩

end Stage

theorem Stmt.simulates_unstaged {stage : Stage} (elsewhere : stage.address.buffer ≠ stage.buffer)
    {stmt : Stmt} {path : List Bool} {context : Cond}
    (met : Met input (stmt.staging stage env.length context path)) (known : Context input context env) :
    Simulates input scalars stage.buffer (stmt.steps input env)
      ((stmt.unstaged stage.toHomes path).steps input env) := by
  fun_induction unstaged stage.toHomes stmt path generalizing env context with
  | case1 _ _ _ ih =>
    simp only [steps]; split
    · exact ih met (known.when ‹_›)
    · exact .nil
  | case2 _ _ _ _ _ ih => exact .flatMap fun _ within => ih (by simpa [staging] using met) (known.loop within)
  | case3 _ _ _ ih =>
    simp only [staging, met_cons, Obligation.require_iff] at met
    exact (ih met.2 known).append (simulates_self met.1)
  | case4 _ _ _ ih =>
    simp only [staging, met_cons, Obligation.require_iff] at met
    exact (simulates_self met.1).append (ih met.2 known)
  | case5 => exact Stage.simulates elsewhere met known
  | case6 => rw [staging] at met <;> first | assumption | simp at met

end Sureloop
