//! Finds the usual route through one of the runtime's entry points on x86-64.
//!
//! Each makes a frame, calls to start the runtime, branches past its code for profilers, calls the
//! function that does the work, and returns. A copy of any route does what the original does, as
//! long as it goes back there at each branch that would leave it.

use crate::instruction::{Instruction, decode};

/// How much of a function is looked at.
pub const FUNCTION_BYTES: usize = 1024;
const MOST_INSTRUCTIONS: usize = 64;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Step {
    /// An instruction that does the same at any address.
    Code(Vec<u8>),
    Call {
        from: u64,
        to: u64,
    },
    /// The route is left for `to` under the condition, which is the low four bits of a jump's opcode.
    Exit {
        condition: u8,
        to: u64,
    },
}

/// From the entry up to the return, which is left out.
pub struct Route {
    pub steps: Vec<Step>,
    /// How far the stack pointer is below the return address at every call and exit.
    pub frame_bytes: i32,
}

/// An instruction that has been followed, and the offsets of its start and end.
type Followed = (Instruction, usize, usize);

/// Goes on from `at` to a return, past every branch. `None` at the first unknown instruction.
fn follow(code: &[u8], mut at: usize, followed: &mut Vec<Followed>) -> Option<()> {
    for _ in 0..MOST_INSTRUCTIONS {
        let (instruction, length) = decode(code.get(at..)?)?;
        let end = at + length;
        at = match instruction {
            Instruction::Return => return Some(()),
            Instruction::Jump(distance) => end.checked_add_signed(distance as isize)?,
            _ => {
                followed.push((instruction, at, end));
                end
            }
        };
    }
    None
}

impl Route {
    /// `None` unless every instruction on it is known, and it makes one frame and calls from that.
    pub fn find(start: u64, code: &[u8]) -> Option<Self> {
        let mut followed = Vec::new();
        if follow(code, 0, &mut followed).is_none() {
            // The code for profilers is not known, so the last branch before it is the one to take.
            let (condition, distance, end) = loop {
                if let (Instruction::Branch(condition, distance), _, end) = followed.pop()? {
                    break (condition, distance, end);
                }
            };
            followed.push((Instruction::Branch(condition ^ 1, 0), end, end));
            follow(code, end.checked_add_signed(distance as isize)?, &mut followed)?;
        }
        let step = |&(instruction, at, end): &Followed| {
            let target =
                |distance: i32| start.wrapping_add(end as u64).wrapping_add_signed(distance.into());
            match instruction {
                Instruction::Call(distance) => {
                    Step::Call { from: start.wrapping_add(at as u64), to: target(distance) }
                }
                Instruction::Branch(condition, distance) => {
                    Step::Exit { condition, to: target(distance) }
                }
                _ => Step::Code(code[at..end].to_vec()),
            }
        };
        Some(Self { frame_bytes: frame(&followed)?, steps: followed.iter().map(step).collect() })
    }
}

/// The size of the only frame. Having called from it, the code keeps nothing below it at an exit.
fn frame(followed: &[Followed]) -> Option<i32> {
    let (mut depth, mut frame) = (0_i32, None);
    let mut is_leaving = false;
    for (instruction, ..) in followed {
        let growth = match *instruction {
            Instruction::Push => 8,
            Instruction::Pop => -8,
            Instruction::Reserve(bytes) => bytes,
            Instruction::Release(bytes) => bytes.checked_neg()?,
            Instruction::Call(_) | Instruction::Branch(..) if is_leaving => return None,
            Instruction::Call(_) => {
                frame = Some(depth);
                0
            }
            Instruction::Branch(..) => frame.and(Some(0))?,
            _ => 0,
        };
        is_leaving |= growth < 0;
        (growth <= 0 || frame.is_none()).then_some(())?;
        depth = depth.checked_add(growth)?;
    }
    frame.filter(|_| depth == 0)
}

#[cfg(test)]
mod tests {
    use super::{Route, Step};

    const CALL: &[u8] = &[0xe8, 0x10, 0, 0, 0];
    const PUSH: &[u8] = &[0x53];
    const POP: &[u8] = &[0x5b];
    const RETURN: &[u8] = &[0xc3];

    fn find(parts: &[&[u8]]) -> Option<Route> {
        Route::find(0x1000, &parts.concat())
    }

    #[test]
    fn the_last_branch_before_unknown_code_is_taken() {
        let (unless_zero, if_zero, unknown) = (&[0x75, 4], &[0x74, 2], &[0x0f, 0x0b]);
        let route = find(&[PUSH, CALL, unless_zero, if_zero, unknown, POP, RETURN]).unwrap();
        let steps = [
            Step::Code(PUSH.into()),
            Step::Call { from: 0x1001, to: 0x1016 },
            Step::Exit { condition: 5, to: 0x100c },
            Step::Exit { condition: 5, to: 0x100a },
            Step::Code(POP.into()),
        ];
        assert_eq!((&route.steps[..], route.frame_bytes), (&steps[..], 8));
    }

    #[test]
    fn code_that_a_copy_could_change_has_no_route() {
        let middles: [&[u8]; _] = [
            &[0x48, 0x8b, 0x05, 0, 0, 0, 0], // a load relative to rip
            &[0x48, 0x89, 0xec],             // mov rsp, rbp
            &[0x48, 0x8b, 0x23],             // mov rsp, [rbx]
            &[0xcc],                         // a breakpoint
            &[0xeb, 0xfe],                   // an endless loop
            &[0xeb, 0x80],                   // a jump out of the function
            &[0x50, 0x74, 0, 0x58],          // an exit from a deeper frame
            &[0x5b, 0x74, 0, 0x53],          // an exit from none
            &[0x50],                         // a return to somewhere else
        ];
        for middle in middles {
            assert!(find(&[PUSH, CALL, middle, POP, RETURN]).is_none(), "{middle:x?}");
        }
        // A function that has called nothing may keep data below the stack pointer.
        assert!(find(&[PUSH, &[0x74, 0], CALL, POP, RETURN]).is_none());
    }
}
