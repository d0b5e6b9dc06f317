#[cfg(test)]
mod tests;

use super::clients::Redirects;
use super::http::{Http, TOO_LARGE};
use crate::base::Budget;
use crate::http::{Format, Method, Reading, ReadingRequest, Retry, Shape};

/// One attempt, since a run counts its errors and tries again by itself.
pub async fn take<T: Send + 'static>(
    http: &Http,
    ReadingRequest { request, format }: &ReadingRequest,
    judge: impl FnOnce(Reading, &Budget) -> T + Send + 'static,
) -> Result<T, String> {
    let redirects = match (format.shape, request.method) {
        (Shape::Document, Method::Get) => Redirects::SamePage,
        (Shape::Document, _) => Redirects::SameRequest,
        _ => Redirects::Any,
    };
    let reply = http.query(request, redirects, 0, |_| Retry::No).await;
    let reply = reply.map_err(|cause| format!("{} is unavailable: {cause}", request.server))?;
    if reply.truncated && reply.is_success() {
        return Err(TOO_LARGE.to_owned());
    }
    let (Format { read, argument, .. }, budget) = (format.clone(), Budget::default());
    http.read(reply, move |reply| Ok(judge(read(reply, &argument, &budget)?, &budget))).await?
}
