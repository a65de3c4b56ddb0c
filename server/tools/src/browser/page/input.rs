//! The mouse and the keyboard.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams, DispatchMouseEventType as Mouse,
    InsertTextParams,
};

use super::{Button, Chord, Point, Tab, element::NEXT_PAINT};
use crate::browser::fault::Result;

const DRAG_STEPS: u8 = 5;

impl Tab {
    pub async fn move_mouse(&self, to: Point) -> Result<()> {
        self.call(mouse(Mouse::MouseMoved, to)).await.map(drop)
    }

    pub async fn click(&self, at: Point, button: Button, times: i64) -> Result<()> {
        // Its answer would wait for the next paint, and the press that follows it does not.
        self.session.tell(mouse(Mouse::MouseMoved, at));
        for count in 1..=times {
            self.call(with_button(Mouse::MousePressed, at, &button, count)).await?;
            self.call(with_button(Mouse::MouseReleased, at, &button, count)).await?;
        }
        Ok(())
    }

    pub async fn drag(&self, from: Point, to: Point) -> Result<()> {
        self.move_mouse(from).await?;
        self.call(with_button(Mouse::MousePressed, from, &Button::Left, 1)).await?;
        for step in 1..=DRAG_STEPS {
            let part = f64::from(step) / f64::from(DRAG_STEPS);
            let on_the_way = Point { x: from.x + (to.x - from.x) * part, y: from.y + (to.y - from.y) * part };
            self.call(with_button(Mouse::MouseMoved, on_the_way, &Button::Left, 0)).await?;
        }
        self.call(with_button(Mouse::MouseReleased, to, &Button::Left, 1)).await.map(drop)
    }

    pub async fn scroll(&self, at: Point, by: Point) -> Result<()> {
        let wheel = mouse(Mouse::MouseWheel, at);
        self.call(DispatchMouseEventParams { delta_x: Some(by.x), delta_y: Some(by.y), ..wheel }).await?;
        self.run_script(NEXT_PAINT).await;
        Ok(())
    }

    pub async fn press(&self, chord: &Chord) -> Result<()> {
        let definition = chord.definition();
        for (kind, text) in
            [(DispatchKeyEventType::KeyDown, chord.text()), (DispatchKeyEventType::KeyUp, None)]
        {
            let event = DispatchKeyEventParams {
                modifiers: Some(chord.modifiers),
                key: Some(chord.key.clone()),
                code: definition.map(|known| known.code.into()),
                windows_virtual_key_code: definition.map(|known| known.key_code),
                text,
                ..DispatchKeyEventParams::new(kind)
            };
            self.call(event).await?;
        }
        Ok(())
    }

    pub async fn type_keys(&self, text: &str) -> Result<()> {
        for character in text.replace("\r\n", "\n").chars() {
            self.press(&Chord::of_character(character)).await?;
        }
        Ok(())
    }

    pub async fn insert_text(&self, text: &str) -> Result<()> {
        self.call(InsertTextParams::new(text)).await.map(drop)
    }
}

fn mouse(kind: Mouse, at: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(kind, at.x, at.y)
}

fn with_button(kind: Mouse, at: Point, button: &Button, count: i64) -> DispatchMouseEventParams {
    DispatchMouseEventParams { button: Some(button.clone()), click_count: Some(count), ..mouse(kind, at) }
}
