//! The one definition of what may follow what: takes a thread over one byte.

use super::program::{Op, OpId, Program, SlotId};
use super::scalar::{Progress, Scalar, View};
use super::spacing::Spacing;
use super::thread::{At, Expect, Frame, Link, NO_LINK, Role, Thread};
use super::unique::{History, Taken};
use crate::Layout;
use crate::byte_set::ByteSet;
use crate::lexer::DELIMITERS;

pub(super) struct Stepper<'a> {
    pub(super) program: &'a Program,
    pub(super) links: &'a mut Vec<Link>,
    /// Ends with the byte being stepped over. Without it, every key and item is taken to be new.
    pub(super) history: Option<&'a mut History>,
    /// Set when the history would have had a say.
    pub(super) assumed_new: bool,
}

impl Program {
    pub(super) fn start(&self, layout: Layout) -> Thread {
        let frame =
            Frame { op: OpId(0), depth: 0, opened: 0, count: 0, next: 0, skipped: 0, value: self.root };
        Thread { frame, at: At::Gap { expect: Expect::Value, spaces: 0 }, layout, parents: NO_LINK }
    }

    /// Holds every byte that `thread` can take, and may hold more.
    pub(super) fn live(&self, thread: &Thread) -> ByteSet {
        let frame = &thread.frame;
        match thread.at {
            At::Scalar { scalar, .. } => {
                let view = self.view(scalar);
                if view.may_end() && frame.depth > 0 { view.live() | DELIMITERS } else { view.live() }
            }
            At::Gap { expect, spaces } => {
                let spacing = Spacing::of(thread.layout, expect, frame.depth, spaces);
                let padded = |bytes| if spacing.is_padded { bytes } else { ByteSet::EMPTY };
                spacing.whitespace
                    | match expect {
                        Expect::First => {
                            padded(self.item_bytes(frame)) | ByteSet::of(&[self.closing_bracket(frame)])
                        }
                        Expect::Item => padded(self.item_bytes(frame)),
                        Expect::Colon => ByteSet::of(b":"),
                        Expect::Value => padded(self[frame.value].first_bytes),
                        Expect::Next => ByteSet::of(&[b',', self.closing_bracket(frame)]),
                        Expect::End => ByteSet::EMPTY,
                    }
            }
        }
    }

    pub(super) fn is_complete(&self, thread: &Thread) -> bool {
        match thread.at {
            At::Gap { expect, .. } => expect == Expect::End,
            At::Scalar { scalar, .. } => thread.frame.depth == 0 && self.view(scalar).may_end(),
        }
    }

    /// `thread` just after its scalar, which is whole.
    #[inline]
    pub(super) fn after_scalar(&self, thread: &Thread, scalar: Scalar, role: Role) -> Thread {
        let mut frame = thread.frame;
        match (role, &self[frame.op], scalar.progress) {
            (Role::DeclaredKey, Op::Object(object), Progress::Words(range)) => {
                frame = object.after_key(&frame, object.keys.finished(range).unwrap_or_default());
            }
            (Role::Unique { is_key: true, .. }, ..) => {}
            _ => return thread.resuming(frame.after_value()),
        }
        Thread { frame, ..thread.expecting(Expect::Colon) }
    }
}

impl Stepper<'_> {
    /// Adds to `out` each thread that `thread` can become.
    #[inline]
    pub(super) fn step(&mut self, thread: &Thread, byte: u8, out: &mut Vec<Thread>) {
        match thread.at {
            At::Scalar { scalar, role } => self.step_scalar(thread, scalar, role, byte, out),
            At::Gap { expect, spaces } => self.step_gap(thread, expect, spaces, byte, out),
        }
    }

    #[inline]
    fn step_scalar(&mut self, thread: &Thread, scalar: Scalar, role: Role, byte: u8, out: &mut Vec<Thread>) {
        if let Some(next) = self.program.step_scalar(scalar, byte) {
            out.extend(self.enter_scalar(thread, next, role, byte));
        } else if DELIMITERS.contains(byte)
            && self.program.view(scalar).may_end()
            && let Some(after) = self.end_scalar(thread, scalar, role, 1)
        {
            self.step(&after, byte, out);
        }
    }

    /// `scalar` has just taken `byte`.
    #[inline]
    fn enter_scalar(&mut self, thread: &Thread, scalar: Scalar, mut role: Role, byte: u8) -> Option<Thread> {
        let (program, frame) = (self.program, &thread.frame);
        let view = program.view(scalar);
        if let (Role::DeclaredKey, Op::Object(object), View::Words(keys, range)) =
            (role, &program[frame.op], view)
            && !keys.candidates(range).any(|(place, _)| program.allows_member(object, frame, place))
        {
            return None;
        }
        if view.is_closed_by(byte) {
            return self.end_scalar(thread, scalar, role, 0);
        }
        if let (Role::Unique { start, is_new: is_new @ false, .. }, Some(history)) =
            (&mut role, &self.history)
        {
            let (written, taken) = (&history.text[*start as usize..], taken(program, history, frame, *start));
            *is_new = !taken.has_prefix(written);
            if !*is_new && !program.can_be_new(scalar, written, &taken) {
                return None;
            }
        }
        Some(Thread { at: At::Scalar { scalar, role }, ..*thread })
    }

    /// `scalar` is whole, and ended `beyond` bytes before the end of the history.
    #[inline]
    fn end_scalar(&mut self, thread: &Thread, scalar: Scalar, role: Role, beyond: usize) -> Option<Thread> {
        if let (Role::Unique { start, is_new, .. }, Some(history)) = (role, &mut self.history) {
            let span = start as usize..history.text.len() - beyond;
            if !is_new
                && taken(self.program, history, &thread.frame, start).contains(&history.text[span.clone()])
            {
                return None;
            }
            history.record(thread.frame.opened, span);
        }
        Some(self.program.after_scalar(thread, scalar, role))
    }

    fn step_gap(&mut self, thread: &Thread, expect: Expect, spaces: u16, byte: u8, out: &mut Vec<Thread>) {
        let (program, frame) = (self.program, &thread.frame);
        let spacing = Spacing::of(thread.layout, expect, frame.depth, spaces);
        let deciding = |layout| if thread.layout == Layout::Auto { layout } else { thread.layout };
        if spacing.whitespace.contains(byte) {
            // Outside the free layout, a line break commits to what follows it.
            let leads_on = match expect {
                _ if thread.layout == Layout::Free || spaces > 0 => true,
                Expect::First => self.allows_more(frame),
                Expect::Next => program.may_close(frame),
                _ => true,
            };
            let at = At::Gap { expect, spaces: spaces + 1 };
            out.extend(leads_on.then(|| Thread { at, layout: deciding(Layout::Indented), ..*thread }));
            return;
        }
        match (expect, byte) {
            (Expect::First, b']' | b'}') if spacing.is_tight => self.close(thread, byte, out),
            (Expect::Next, b']' | b'}') if spacing.is_padded => self.close(thread, byte, out),
            (Expect::Next, b',') if spacing.is_tight && self.allows_more(frame) => {
                out.push(thread.expecting(Expect::Item));
            }
            (Expect::Colon, b':') => out.push(thread.expecting(Expect::Value)),
            (Expect::First | Expect::Item, _) if spacing.is_padded => {
                self.begin_item(&Thread { layout: deciding(Layout::Spaced), ..*thread }, byte, out);
            }
            (Expect::Value, _) if spacing.is_padded => {
                self.begin_value(thread, frame.value, Role::Value, byte, out)
            }
            _ => {}
        }
    }

    fn close(&mut self, thread: &Thread, byte: u8, out: &mut Vec<Thread>) {
        if byte != self.program.closing_bracket(&thread.frame) || !self.program.may_close(&thread.frame) {
            return;
        }
        let mut parent = thread.parents;
        while let Some(link) = self.links.get(parent as usize) {
            out.push(Thread { parents: link.parents, ..thread.resuming(link.frame) });
            parent = link.or;
        }
    }

    fn allows_more(&mut self, frame: &Frame) -> bool {
        let program = self.program;
        match &program[frame.op] {
            Op::Array(array) => array.item(frame.count).is_some_and(|slot| {
                program.fits(slot, frame.depth) && (!array.unique || self.has_new(frame, slot))
            }),
            Op::Object(object) => {
                program.allows_some_member(object, frame)
                    || program.next_extras(object, frame).any(|extra| self.has_new(frame, extra.key))
            }
            _ => false,
        }
    }

    /// Whether `slot` has a scalar that `frame` does not hold yet.
    fn has_new(&mut self, frame: &Frame, slot: SlotId) -> bool {
        let program = self.program;
        let mut begun = program.alternatives(slot).iter().filter_map(|&op| program.begin(op));
        if begun.clone().any(|scalar| program.view(scalar).is_open_ended()) {
            return true;
        }
        self.assumed_new = true;
        self.history.as_ref().is_none_or(|history| {
            let taken = taken(program, history, frame, u32::MAX);
            begun.any(|scalar| program.can_be_new(scalar, &[], &taken))
        })
    }

    fn begin_item(&mut self, thread: &Thread, byte: u8, out: &mut Vec<Thread>) {
        let (program, frame) = (self.program, &thread.frame);
        let start = self.history.as_ref().map_or(0, |history| history.text.len() as u32 - 1);
        let unique = |is_key| Role::Unique { is_key, start, is_new: false };
        match &program[frame.op] {
            Op::Array(array) => {
                if let Some(slot) = array.item(frame.count) {
                    self.begin_value(
                        thread,
                        slot,
                        if array.unique { unique(false) } else { Role::Value },
                        byte,
                        out,
                    );
                }
            }
            Op::Object(object) if byte == b'"' => {
                if let Some(keys) = Program::next_keys(object, frame) {
                    let key = Scalar { op: frame.op, progress: Progress::Words(keys) };
                    self.step_scalar(thread, key, Role::DeclaredKey, byte, out);
                }
                for extra in program.next_extras(object, frame) {
                    let frame = Frame {
                        value: extra.value,
                        ..object.skipping_to(frame, object.members.len() as u32)
                    };
                    self.begin_value(&Thread { frame, ..*thread }, extra.key, unique(true), byte, out);
                }
            }
            _ => {}
        }
    }

    fn begin_value(&mut self, thread: &Thread, slot: SlotId, role: Role, byte: u8, out: &mut Vec<Thread>) {
        let program = self.program;
        for &op in program.alternatives(slot) {
            match (&program[op], byte) {
                (Op::Array(_), b'[') | (Op::Object(_), b'{') if program.op_fits(op, thread.frame.depth) => {
                    out.push(self.open(thread, op));
                }
                _ => {
                    if let Some(scalar) =
                        program.begin(op).and_then(|scalar| program.step_scalar(scalar, byte))
                    {
                        self.assumed_new |= role != Role::Value;
                        out.extend(self.enter_scalar(thread, scalar, role, byte));
                    }
                }
            }
        }
    }

    fn open(&mut self, thread: &Thread, op: OpId) -> Thread {
        let parents = self.links.len() as u32;
        self.links.push(Link { frame: thread.frame.after_value(), parents: thread.parents, or: NO_LINK });
        let opened = self.history.as_ref().map_or(0, |history| history.text.len() as u32);
        let frame = Frame {
            op,
            depth: thread.frame.depth + 1,
            opened,
            count: 0,
            next: 0,
            skipped: 0,
            value: SlotId::default(),
        };
        Thread { frame, parents, ..thread.expecting(Expect::First) }
    }
}

pub(super) fn taken<'a>(program: &'a Program, history: &'a History, frame: &Frame, start: u32) -> Taken<'a> {
    let declared = if let Op::Object(object) = &program[frame.op] { Some(&object.keys) } else { None };
    history.taken(frame.opened, start, declared)
}
