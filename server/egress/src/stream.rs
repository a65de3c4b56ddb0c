//! HTTP requests whose answers are read as they come.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::BodyExt;

use crate::{Egress, HttpError, HttpFailure, Request, Reuse, Who, client::failure_of};

/// Dropping it before its end closes the connection.
pub type Chunks = BoxStream<'static, Result<Bytes, HttpFailure>>;

impl Egress {
    /// Sends the request at most once, and follows no redirect. The request's limits of time and size are
    /// not applied: a stream's reader sets its own.
    pub async fn open(
        &self,
        mut request: Request,
        who: Who,
        reuse: Reuse,
    ) -> Result<http::Response<Chunks>, HttpError> {
        let transport = self.admit(&mut request, who)?.pools.transport(who, reuse);
        let message =
            request.message().ok_or(HttpError { failure: HttpFailure::BadUrl, maybe_sent: false })?;
        let response = (transport.request(message).await)
            .map_err(|error| HttpError { failure: failure_of(&error), maybe_sent: !error.is_connect() })?;
        Ok(response.map(|body| body.into_data_stream().map_err(|error| failure_of(&error)).boxed()))
    }
}
