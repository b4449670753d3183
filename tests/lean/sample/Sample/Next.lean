import Sample.Base

theorem Sample.zero_is_constant : Sample.zero = .const 0 := rfl
