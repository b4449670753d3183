import Sureloop.Conflicts
import Sureloop.Rounding.Polynomials

/-!
# How often a store writes to one place

That is the product of the loops around it, less those whose index the place gives away.
-/
namespace Sureloop

variable {input : Input} {env : List Int} {counts : List Count} {most : Nat → Nat}

def Stmt.stores : Stmt → List Store
  | .skip | .lookup _ => []
  | .store one => [one]
  | .seq first second => first.stores ++ second.stores
  | .when _ body | .loop _ _ _ body => body.stores

theorem Stmt.of_step {stmt : Stmt} {step : Step} (member : step ∈ stmt.steps input env) :
    step.store ∈ stmt.stores ∧ ∃ inner, step.loops = env ++ inner := by
  induction stmt generalizing env with simp only [steps, stores] at *
  | store => simp_all
  | loop _ _ _ _ ih =>
    obtain ⟨i, _, member⟩ := List.mem_flatMap.1 member
    obtain ⟨own, inner, loops⟩ := ih member
    exact ⟨own, i :: inner, by simp [loops]⟩
  | _ => grind

/-- It uses only the outermost `depth` loops. -/
def Index.isOuter (depth : Nat) : Index → Bool
  | .const _ | .size _ => true
  | .var number => number < depth
  | .add a b | .sub a b | .mul a b | .div a b | .mod a b | .min a b | .max a b | .entry _ a b =>
    a.isOuter depth && b.isOuter depth
  | .pick .. => false

theorem Index.eval_outer {index : Index} (outer : index.isOuter env.length) (inner) :
    index.eval input (env ++ inner) = index.eval input env := by
  induction index <;> simp_all [isOuter, eval, List.getElem?_append_left]

/-- Its value tells the index of loop number `depth`, given those around that. -/
def Index.tells (depth : Nat) : Index → Bool
  | .var number => number = depth
  | .add a b | .sub a b => (a.tells depth && b.isOuter depth) || (b.tells depth && a.isOuter depth)
  | _ => false

theorem Index.told {index : Index} (tells : index.tells env.length) {i j is js}
    (same : index.eval input (env ++ i :: is) = index.eval input (env ++ j :: js)) : i = j := by
  induction index with simp only [Index.tells, eval, Bool.or_eq_true, Bool.and_eq_true] at tells same
  | var => simp_all
  | add a b left right | sub a b left right =>
    obtain ⟨tells, outer⟩ | ⟨tells, outer⟩ := tells <;> simp only [eval_outer outer] at same
    · exact left tells (by omega)
    · exact right tells (by omega)
  | _ => contradiction

def Store.is (a b : Store) : Bool := a.id = b.id && a.target.same b.target

def Store.writes (store : Store) (input : Input) (place : Place) (steps : List Step) : Nat :=
  steps.countP fun step => step.store.is store && step.writes input = place

def Count.isLoop (start stop : Index) : Count → Bool
  | .iterations a b => a.same start && b.same stop
  | .writes _ => false

def Count.isStore (id : Nat) : Count → Bool
  | .iterations .. => false
  | .writes own => own = id

def Stmt.writes (counts : List Count) (own : Store) (depth : Nat) : Stmt → Option Polynomial
  | .skip | .lookup _ => some []
  | .store one => some (if one.is own then .one else [])
  | .seq first second =>
    (first.writes counts own depth).bind fun a => (second.writes counts own depth).map (a ++ ·)
  | .when _ body => body.writes counts own depth
  | .loop _ start stop body => (body.writes counts own (depth + 1)).bind fun each =>
    if each = [] then some []
    else if own.target.position.any (·.tells depth) then some each
    else (counts.findIdx? (·.isLoop start stop)).map fun number => .times [[number]] each

private theorem sum_le_times {f : Int → Nat} {each : Nat} (below : ∀ i, f i ≤ each) (l : List Int) :
    (l.map f).sum ≤ l.length * each := by
  induction l with
  | nil => simp
  | cons i _ ih => have := below i; simp [Nat.add_mul]; omega

private theorem sum_le_one {f : Int → Nat} {each : Nat} (below : ∀ i, f i ≤ each)
    (once : ∀ i j, 0 < f i → 0 < f j → i = j) {l : List Int} (distinct : l.Pairwise (· ≠ ·)) :
    (l.map f).sum ≤ each := by
  induction distinct with
  | nil => simp
  | @cons i l apart _ ih =>
    by_cases zero : f i = 0
    · simpa [zero] using ih
    · have : (l.map f).sum = 0 := List.sum_eq_zero_iff_forall_eq_nat.2 <| List.forall_mem_map.2 fun j member => by
        have := once i j; have := apart j member; omega
      simpa [this] using below i

def Bounded (input : Input) (steps : List Step) (counts : List Count) (most : Nat → Nat) : Prop :=
  ∀ number, ∀ count ∈ counts[number]?, Count.AtMost input steps (most number) count

theorem Bounded.found {steps test number} (bounded : Bounded input steps counts most)
    (found : counts.findIdx? test = some number) :
    ∃ count, test count ∧ Count.AtMost input steps (most number) count := by
  obtain ⟨_, holds, _⟩ := List.findIdx?_eq_some_iff_getElem.1 found
  exact ⟨_, holds, bounded _ _ (by simp)⟩

theorem Stmt.writes_le {all} (bounded : Bounded input all counts most) {stmt : Stmt} {own : Store}
    {limit} (found : stmt.writes counts own env.length = some limit) (place) :
    own.writes input place (stmt.steps input env) ≤ limit.eval most := by
  induction stmt generalizing env limit with simp only [writes] at found
  | skip | lookup => simp [Store.writes, steps]
  | store one =>
    cases found
    cases same : one.is own <;> simp [Store.writes, steps, List.countP_cons, same]
    split <;> omega
  | seq _ _ first second =>
    simp only [Option.bind_eq_some_iff, Option.map_eq_some_iff] at found
    obtain ⟨_, one, _, two, rfl⟩ := found
    simpa [Store.writes, steps] using Nat.add_le_add (first one) (second two)
  | when _ _ ih =>
    simp only [steps]; split
    · exact ih found
    · simp [Store.writes]
  | loop _ start stop body ih =>
    obtain ⟨each, inner, found⟩ := Option.bind_eq_some_iff.1 found
    have below (i : Int) := ih (env := env ++ [i]) (by simpa using inner)
    have all := sum_le_times below (range (start.eval input env) (stop.eval input env))
    rw [steps, Store.writes, List.countP_flatMap]
    split at found
    · subst each; exact Nat.le_trans all (by simp)
    split at found
    · cases found
      obtain ⟨index, member, tells⟩ := List.any_eq_true.1 ‹_›
      have seen (i : Int) (some : 0 < own.writes input place (body.steps input (env ++ [i]))) :
          ∃ inner, own.target.place input (env ++ i :: inner) = place := by
        obtain ⟨step, member, test⟩ := List.countP_pos_iff.1 some
        obtain ⟨_, inner, loops⟩ := Stmt.of_step member
        simp only [Store.is, Bool.and_eq_true, decide_eq_true_eq] at test
        exact ⟨inner, by simp [← test.2, Step.writes, loops, Cell.place_of_same test.1.2]⟩
      refine sum_le_one below (fun i j first second => ?_) ?_
      · obtain ⟨_, one⟩ := seen i first
        obtain ⟨_, two⟩ := seen j second
        exact Index.told tells (List.map_inj_left.1 (congrArg Prod.snd (one.trans two.symm)) _ member)
      · exact List.pairwise_map.2 (List.nodup_range.imp (by omega))
    · obtain ⟨number, index, rfl⟩ := Option.map_eq_some_iff.1 found
      obtain ⟨⟨a, b⟩ | _, same, few⟩ := bounded.found index <;> simp [Count.isLoop] at same
      replace few := few env
      rw [Index.eq_of_same same.1, Index.eq_of_same same.2] at few
      rw [Polynomial.eval_times]
      exact Nat.le_trans all (Nat.mul_le_mul_right _ (by simpa [range] using few))

/-- The store's own variable, if it has one. -/
def Store.mostWrites (own : Store) (counts : List Count) (program : Stmt) : Option Polynomial :=
  match counts.findIdx? (·.isStore own.id) with
  | some number => some [[number]]
  | none => program.writes counts own 0

theorem Store.writes_le {own : Store} {program : Stmt} {limit}
    (bounded : Bounded input (program.steps input []) counts most)
    (found : own.mostWrites counts program = some limit) (place) :
    own.writes input place (program.steps input []) ≤ limit.eval most := by
  unfold mostWrites at found
  split at found
  · cases found
    obtain ⟨_ | _, same, few⟩ := bounded.found ‹_› <;> simp [Count.isStore] at same
    refine Nat.le_trans (List.countP_mono_left ?_) (Nat.le_trans (few place) (by simp))
    simp +contextual [Store.is, same]
  · exact Stmt.writes_le bounded (env := []) found place

end Sureloop
