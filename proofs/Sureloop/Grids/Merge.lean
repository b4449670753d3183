import Sureloop.Grids.Programs

/-! # Programs with disjoint writes merge to the sequential result -/
namespace Sureloop.Grids

variable {κ α : Type} [DecidableEq κ] {memory other : Memory κ α} {program : Program κ α}
  {programs others : List (Program κ α)}

/-- Runs each program alone from `memory`, and takes each cell from the one that wrote it. -/
def merge (memory : Memory κ α) (programs : List (Program κ α)) : Memory κ α := fun cell =>
  match programs.find? (cell ∈ ·.writes memory) with
  | some writer => writer.run memory cell
  | none => memory cell

/-- No program reads a cell in which the two memories differ. -/
def Unseen (programs : List (Program κ α)) (memory other : Memory κ α) : Prop :=
  ∀ program ∈ programs, ∀ cell ∈ program.reads memory, other cell = memory cell

theorem Unseen.refl : Unseen programs memory memory := fun _ _ _ _ => rfl

/-- What the first program writes, the others do not see. -/
theorem Unseen.after (unseen : Unseen (program :: programs) memory other)
    (free : RaceFree memory (program :: programs)) :
    Unseen programs memory (program.run other) := by
  intro later member cell read
  have spared := (List.rel_of_pairwise_cons free member).1 cell
  have alike := Program.alike (unseen program (by simp))
  rw [Program.run_unwritten (by grind [alike.writes])]
  exact unseen later (by simp [member]) cell read

/-- In a sequential run each cell ends as its writer alone would leave it, or else as it began. -/
theorem sequential_cell (free : RaceFree memory programs) (unseen : Unseen programs memory other)
    (cell : κ) :
    (∀ writer ∈ programs, cell ∈ writer.writes memory →
      sequential other programs cell = writer.run memory cell) ∧
    ((∀ writer ∈ programs, cell ∉ writer.writes memory) →
      sequential other programs cell = other cell) := by
  induction programs generalizing other with
  | nil => exact ⟨nofun, fun _ => rfl⟩
  | cons first later rest =>
    have ⟨written, unwritten⟩ := rest free.of_cons (unseen.after free)
    have alike := Program.alike (unseen first (by simp))
    simp only [List.forall_mem_cons]
    refine ⟨⟨fun own => ?_, written⟩, fun nobody => ?_⟩
    · exact (unwritten fun _ member => ((List.rel_of_pairwise_cons free member).1 cell own).2).trans
        (alike.run cell own)
    · exact (unwritten nobody.2).trans (Program.run_unwritten (alike.writes ▸ nobody.1))

/-- Race-free programs, each run from one memory, merge to their sequential run in any order. -/
theorem merge_eq_sequential_of_perm (free : RaceFree memory programs)
    (same : programs.Perm others) : merge memory programs = sequential memory others := by
  funext cell
  have ⟨written, unwritten⟩ := sequential_cell (free.perm same) .refl cell
  unfold merge
  split
  next writer found =>
    exact (written writer (same.subset (List.mem_of_find?_eq_some found))
      (by simpa using List.find?_some found)).symm
  next nobody => exact (unwritten (by simpa [← same.mem_iff] using nobody)).symm

theorem merge_eq_sequential (free : RaceFree memory programs) :
    merge memory programs = sequential memory programs :=
  merge_eq_sequential_of_perm free .rfl

/-- The order of race-free programs does not matter. -/
theorem sequential_perm (free : RaceFree memory programs) (same : programs.Perm others) :
    sequential memory programs = sequential memory others := by
  rw [← merge_eq_sequential free, merge_eq_sequential_of_perm free same]

end Sureloop.Grids
