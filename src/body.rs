//! Reads an HTTP answer's body up to a limit.

/// `None` if it is larger. No more than `limit` is ever allocated.
pub async fn read(response: &mut reqwest::Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if announced > limit {
        return Ok(None);
    }
    let mut body = Vec::with_capacity(announced);
    while let Some(chunk) = response.chunk().await? {
        let length = body.len() + chunk.len();
        if length > limit {
            return Ok(None);
        }
        if length > body.capacity() {
            body.reserve_exact(length.next_power_of_two().min(limit) - body.len());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn the_limit_holds_whether_or_not_the_length_is_announced() {
        for (length, is_announced) in [(100, true), (101, true), (100, false), (101, false)] {
            let whole = http_body_util::Full::new(bytes::Bytes::from(vec![0; length]));
            let body =
                if is_announced { reqwest::Body::wrap(whole) } else { reqwest::Body::wrap(whole.map_frame(|it| it)) };
            let mut response = reqwest::Response::from(http::Response::new(body));
            assert_eq!(response.content_length().is_some(), is_announced);
            let found = read(&mut response, 100).await.unwrap();
            assert_eq!(found.map(|it| (it.len(), it.capacity())), (length == 100).then_some((100, 100)));
        }
    }
}
