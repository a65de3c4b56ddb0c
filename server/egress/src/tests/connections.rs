use tokio::io::AsyncWriteExt;

use super::*;
use crate::HttpFailure;

#[tokio::test]
async fn dial_connects_to_the_answer_that_it_judged() {
    let (listener, address) = listen().await;
    // A second question would get the second answer, where nothing listens.
    let (egress, resolver) = egress(allowing("127.0.0.1"), &["127.0.0.1", "127.0.0.2"]);
    let connection = egress.dial(&target("site.example", address.port()), Who::Model).await.unwrap();
    assert_eq!(listener.accept().await.unwrap().1, connection.local_addr().unwrap());
    assert_eq!(*resolver.asked.lock(), ["site.example"]);
    drop(connection);
    assert!(egress.0.state.lock().links.is_empty());
}

#[tokio::test]
async fn a_new_policy_closes_the_connections_that_it_forbids_and_no_others() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let server = target("127.0.0.1", address.port());
    let mut models = egress.dial(&server, Who::Model).await.unwrap();
    let (mut models_peer, _) = listener.accept().await.unwrap();
    let mut tools = egress.dial(&server, Who::Tool).await.unwrap();
    let (mut tools_peer, _) = listener.accept().await.unwrap();

    let waiting = tokio::spawn(async move { (models.read_u8().await, models.write_all(b"late").await) });
    tokio::task::yield_now().await;
    egress.set_policy(air_gapped(""));

    let (read, written) = waiting.await.unwrap();
    assert!(read.unwrap_err().to_string().contains("AIHUMMER_EGRESS_ALLOW"));
    assert!(written.is_err());
    assert_eq!(models_peer.read(&mut [0; 4]).await.unwrap(), 0);
    tools.write_u8(7).await.unwrap();
    assert_eq!(tools_peer.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn a_pooled_connection_is_reused_until_the_policy_forbids_it() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let server = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        for _ in 0..2 {
            read_head(&mut stream).await;
            stream.write_all(OK).await.unwrap();
        }
        (stream, listener)
    });
    for _ in 0..2 {
        assert_eq!(egress.send(request(Method::GET, address), Who::Model).await.unwrap().body, b"ok");
    }
    let (mut stream, listener) = server.await.unwrap();

    egress.set_policy(Policy::default());
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    let error = egress.send(request(Method::GET, address), Who::Model).await.unwrap_err();
    assert!(error.refusal().is_some() && !error.maybe_sent && has_no_visitor(listener));
}

#[tokio::test]
async fn a_body_that_the_policy_cuts_short_is_not_taken_for_whole() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let server = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        read_head(&mut stream).await;
        stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nthe first half").await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        egress.set_policy(Policy::default());
        stream
    };
    let (outcome, _stream) = tokio::join!(egress.send(request(Method::GET, address), Who::Model), server);
    assert!(outcome.unwrap_err().refusal().is_some());
}

#[tokio::test]
async fn an_unanswered_read_is_sent_again_and_an_unanswered_write_is_not() {
    let (listener, address) = listen().await;
    let (egress, _) = egress(allowing("127.0.0.1"), &[]);
    let hang_up = async || read_head(&mut listener.accept().await.unwrap().0).await;
    let hang_up_then_answer = async {
        hang_up().await;
        let (mut stream, _) = listener.accept().await.unwrap();
        read_head(&mut stream).await;
        stream.write_all(OK).await.unwrap();
        stream
    };
    let (read, _pooled) =
        tokio::join!(egress.send(request(Method::GET, address), Who::Model), hang_up_then_answer);
    assert_eq!(read.unwrap().body, b"ok");

    let (write, head) = tokio::join!(egress.send(request(Method::DELETE, address), Who::Model), hang_up());
    let error = write.unwrap_err();
    assert!(head.starts_with("DELETE / "));
    assert!(matches!(error.failure, HttpFailure::Broken(_)) && error.maybe_sent && has_no_visitor(listener));
}
