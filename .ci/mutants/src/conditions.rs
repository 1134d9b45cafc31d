//! Finds the conditions in a source file, and puts each behind a switch.

use std::ops::Range;

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, Pat, Token, UnOp};

/// A condition with no `&&` or `||` at its top. Forcing a compound one too would count the same
/// change twice.
pub struct Condition {
    pub line: usize,
    pub text: String,
    bytes: Range<usize>,
}

#[derive(Default)]
pub struct Found {
    /// Each comes before any that is inside it.
    pub conditions: Vec<Condition>,
    /// Modules that only tests have, and whose code is in other files.
    pub test_modules: Vec<String>,
}

pub fn find(source: &str) -> syn::Result<Found> {
    let mut found = Found::default();
    found.visit_file(&syn::parse_str(source)?);
    Ok(found)
}

/// The source with its conditions numbered from `first`. Every line keeps its number.
pub fn rewrite(source: &str, conditions: &[Condition], first: usize) -> String {
    let mut insertions = Vec::new();
    for (id, Condition { bytes, .. }) in (first..).zip(conditions) {
        insertions.push((bytes.start, format!(" crate::mutant::mutant({id}, ")));
        insertions.push((bytes.end, ")".into()));
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut text = source.to_owned();
    insertions.iter().rev().for_each(|(at, insertion)| text.insert_str(*at, insertion));
    text
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
    })
}

fn is_compound(expression: &Expr) -> bool {
    match expression {
        Expr::Binary(binary) => matches!(binary.op, BinOp::And(_) | BinOp::Or(_)),
        Expr::Paren(inner) => is_compound(&inner.expr),
        Expr::Unary(unary) => matches!(unary.op, UnOp::Not(_)) && is_compound(&unary.expr),
        _ => false,
    }
}

/// What `matches!` tests, and its guard.
fn parse_matches(input: ParseStream<'_>) -> syn::Result<(Expr, Option<Expr>)> {
    let subject = input.parse()?;
    input.parse::<Token![,]>()?;
    Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((subject, guard))
}

impl Found {
    fn add(&mut self, condition: &Expr) {
        if is_compound(condition) || matches!(condition, Expr::Let(_) | Expr::Lit(_)) {
            return;
        }
        let span = condition.span();
        let text = span.source_text().unwrap_or_default();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.conditions.push(Condition { line: span.start().line, text, bytes: span.byte_range() });
    }
}

impl Visit<'_> for Found {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::If(branch) => self.add(&branch.cond),
            Expr::While(repeat) => self.add(&repeat.cond),
            Expr::Binary(binary) if is_compound(expression) => {
                self.add(&binary.left);
                self.add(&binary.right);
            }
            Expr::Const(_) => return,
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        arm.guard.iter().for_each(|(_, guard)| self.add(guard));
        visit::visit_arm(self, arm);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if name == "matches" {
            if let Ok((subject, guard)) = call.parse_body_with(parse_matches) {
                guard.iter().for_each(|guard| self.add(guard));
                guard.iter().chain([&subject]).for_each(|inner| self.visit_expr(inner));
            }
        } else if !name.contains("assert") {
            let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
            arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
        }
    }

    // What runs at compile time cannot ask the switch.
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::{Const, Fn, Impl, Mod, Static};
        match item {
            Mod(module) if is_for_tests(&module.attrs) => {
                self.test_modules.push(module.ident.to_string());
            }
            Fn(function) if is_for_tests(&function.attrs) || function.sig.constness.is_some() => {}
            Impl(block) if is_for_tests(&block.attrs) => {}
            Const(_) | Static(_) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        if let syn::ImplItem::Fn(function) = item
            && !is_for_tests(&function.attrs)
            && function.sig.constness.is_none()
        {
            visit::visit_impl_item(self, item);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(source: &str) -> Vec<String> {
        let mut texts: Vec<_> =
            find(source).unwrap().conditions.into_iter().map(|found| found.text).collect();
        texts.sort();
        texts
    }

    #[test]
    fn each_simple_condition_is_found_once() {
        let source = "fn f() {
            if a && !(b || c) {} else if let Some(x) = y && d {}
            while e {}
            match x { _ if f => matches!(x, Some(_) if g), _ => vec![h || i] }
        }";
        assert_eq!(texts(source), ["a", "b", "c", "d", "e", "f", "g", "h", "i"]);
    }

    #[test]
    fn assertions_constants_and_tests_are_left_alone() {
        let source = "fn f() { assert!(a && b); debug_assert!(a || b); }
            const fn g() { if a {} }
            const C: bool = a && b;
            #[cfg(test)] mod tests { fn f() { if a {} } }";
        assert_eq!(texts(source), [""; 0]);
    }

    #[test]
    fn a_condition_inside_another_gets_a_switch_of_its_own() {
        let source = "fn f() { 'é'; if all(|| a || b) {} }";
        let rewritten = rewrite(source, &find(source).unwrap().conditions, 7);
        assert_eq!(
            rewritten.replace(" crate::mutant::mutant", "m"),
            "fn f() { 'é'; if m(7, all(|| m(8, a) || m(9, b))) {} }"
        );
    }
}
