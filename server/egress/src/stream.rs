//! HTTP requests whose answers are read as they come.

use std::sync::atomic::AtomicBool;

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
        let transport = self.admit(&mut request, who, reuse)?;
        let (message, maybe_sent) = (request.into_message()?, AtomicBool::new(false));
        let response = self.transmit(&transport, message, &maybe_sent).await;
        let response =
            response.map_err(|failure| HttpError { failure, maybe_sent: maybe_sent.into_inner() })?;
        Ok(response.map(|body| body.into_data_stream().map_err(|error| failure_of(&error)).boxed()))
    }
}
