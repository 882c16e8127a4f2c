//! Which owners have an allowance, as far as this isolate knows. A send of any other calls no one for it.
//!
//! The owner's own index is asked, so no send waits for an object that all owners share. A busy owner's is asked
//! in the background. Only while it cannot be reached is the directory asked, which has a copy.

use super::{Context, Env, ask_directory, has_directory, now, within};
use crate::json;
use crate::model::{Instant, Owner, Span};
use crate::protocol::{DirectoryCall, IndexCall, IndexReply, Objects};
use hashlink::LruCache;
use std::cell::RefCell;

const CHECK_INTERVAL: Span = Span::seconds(30);
const LONGEST_TRUST: Span = Span::seconds(55);
const INDEX_TIMEOUT: Span = Span::seconds(2);
const CAPACITY: usize = 16_384;

#[derive(Clone, Copy)]
struct Known {
    has_allowance: bool,
    asked_at: Instant,
    next_check: Instant,
}

thread_local!(static KNOWN: RefCell<LruCache<Owner, Known>> = RefCell::new(LruCache::new(CAPACITY)));

pub async fn may_have(env: &Env, context: &Context, owner: Owner) -> bool {
    let now = now();
    let known = KNOWN.with_borrow_mut(|all| {
        let known = all
            .get_mut(&owner)
            .filter(|known| now < known.asked_at + LONGEST_TRUST)?;
        let is_due = known.next_check <= now;
        if is_due {
            known.next_check = now + CHECK_INTERVAL;
        }
        Some((known.has_allowance, is_due))
    });
    match known {
        Some((has_allowance, is_due)) => {
            if is_due {
                let env = env.clone();
                context.spawn(async move { _ = ask(&env, owner).await });
            }
            has_allowance
        }
        // Only /admin can set one.
        None if !has_directory(env) => false,
        None => Box::pin(ask(env, owner)).await.unwrap_or(true),
    }
}

/// A reply to a call from before a later one is not believed.
pub fn note(owner: Owner, has_allowance: bool, asked_at: Instant) {
    KNOWN.with_borrow_mut(|all| {
        let is_news = |known: &Known| {
            known.asked_at < asked_at || (known.asked_at == asked_at && has_allowance)
        };
        if all.get(&owner).is_none_or(is_news) {
            let next_check = asked_at + CHECK_INTERVAL;
            all.insert(
                owner,
                Known {
                    has_allowance,
                    asked_at,
                    next_check,
                },
            );
        }
    });
}

async fn ask(env: &Env, owner: Owner) -> Option<bool> {
    let asked_at = now();
    let has_allowance = match within(INDEX_TIMEOUT, env.try_index(owner, &IndexCall::Glance)).await
    {
        Some(Ok(IndexReply::Found(found))) => found.has_allowance,
        _ => {
            let reply = ask_directory(env, &DirectoryCall::HasAllowance(owner))
                .await
                .ok()?;
            json::load(reply.text().as_bytes()).ok()?
        }
    };
    note(owner, has_allowance, asked_at);
    Some(has_allowance)
}
