"""A FastAPI app to import. It prints its port, and serves on loopback."""

import socket
from typing import Annotated, Literal

import uvicorn
from fastapi import (
    Cookie,
    Depends,
    FastAPI,
    Form,
    Header,
    HTTPException,
    Query,
    Response,
    UploadFile,
)
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field

PICTURE = b"\x89PNG\r\n\x1a\n\x00\xff"


def check_key(key: Annotated[str, Depends(APIKeyHeader(name="X-Shop-Key"))]) -> None:
    if key != "the-shop-key":
        raise HTTPException(401)


app = FastAPI(title="Shop", dependencies=[Depends(check_key)])


class Book(BaseModel):
    kind: Literal["book"]
    pages: int = Field(gt=0)


class Toy(BaseModel):
    kind: Literal["toy"]
    age: int


class Item(BaseModel):
    name: str
    details: Book | Toy = Field(discriminator="kind")
    note: str | None = "none given"
    parts: list["Item"] = []


items: dict[str, Item] = {}


@app.put("/items/{code}", operation_id="save")
def save(code: str, item: Item) -> Item:
    items[code] = item
    return item


@app.get("/items/{code}", operation_id="read")
def read(code: str) -> Item:
    if code not in items:
        raise HTTPException(404, f"No item {code}")
    return items[code]


@app.get("/items/{code}/picture", operation_id="picture")
def picture(code: str) -> Response:
    return Response(PICTURE, media_type="image/png")


@app.get("/search", operation_id="search")
def search(
    tag: Annotated[list[str], Query()],
    x_region: Annotated[str, Header()],
    basket: Annotated[int | None, Cookie()] = None,
    cheap: bool = False,
) -> dict[str, object]:
    return {"tag": tag, "region": x_region, "basket": basket, "cheap": cheap}


@app.post("/reviews", operation_id="review")
def review(text: Annotated[str, Form()], stars: Annotated[int, Form()]) -> dict[str, object]:
    return {"text": text, "stars": stars}


@app.post("/pictures", operation_id="upload")
async def upload(caption: Annotated[str, Form()], files: list[UploadFile]) -> dict[str, object]:
    return {"caption": caption, "files": [[file.content_type, await file.read() == PICTURE] for file in files]}


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
