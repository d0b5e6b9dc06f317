//! Which requests are let in, whose they are, and what that person may see.

mod sessions;
mod sign_in;
mod site;
mod viewer;
mod visible;

use ring::rand::{SystemRandom, generate};
use subtle::ConstantTimeEq;

pub use self::sign_in::{Denial, Proxy, SignIn};
pub use self::site::Site;
pub use self::viewer::Viewer;
pub use self::visible::Visible;
use crate::base::text;

fn random_token() -> Option<String> {
    Some(text::hex(&generate::<[u8; 20]>(&SystemRandom::new()).ok()?.expose()))
}

/// Its time tells nothing of how much is right.
fn is_secret(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}
