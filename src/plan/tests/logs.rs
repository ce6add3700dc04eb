//! Request logs, in the layouts of their sources.

use serde_json::json;

use super::*;
use crate::plan::key::Key;
use crate::plan::traffic::RequestLog;

/// Each file has 21 requests, half a second apart. Their prompts run from 100 to 2,100 tokens.
fn lines(header: &str, line: impl Fn(f64, u32) -> String) -> String {
    (0..=20).fold(header.to_owned(), |text, index| text + &line(f64::from(index) / 2.0, 100 * (index + 1)) + "\n")
}

fn opened(text: &str) -> Scenario {
    dropped_bytes(text.as_bytes()).unwrap()
}

#[test]
fn each_source_gives_the_same_rate_and_lengths() {
    let azure = |seconds: f64, input| {
        let time = if seconds < 5.0 {
            format!("16 23:59:{:.7}", 55.0 + seconds)
        } else {
            format!("17 00:00:0{:.7}", seconds - 5.0)
        };
        format!("2023-11-{time},{input},30")
    };
    let mooncake = |seconds: f64, input| {
        json!({ "timestamp": 1000.0 * seconds, "input_length": input, "output_length": 30, "hash_ids": [1, 2] })
            .to_string()
    };
    let vllm = json!({
        "backend": "vllm",
        "input_lens": Vec::from_iter((1..=22).map(|index| 100 * index)),
        // A request that failed has no output.
        "output_lens": Vec::from_iter((0..22).map(|index| if index == 21 { 0 } else { 30 })),
        "start_times": Vec::from_iter((0..22).map(|index| 9000.0 + f64::from(index) / 2.0)),
    });
    let files = [
        lines("TIMESTAMP,ContextTokens,GeneratedTokens\n", azure),
        lines("TIMESTAMP,ContextTokens,GeneratedTokens\n", |seconds, input| {
            format!("2024-05-10 00:00:{seconds:04.1}+00:00,{input},30")
        }),
        lines("", mooncake),
        lines("Timestamp,Model,Request tokens,Response tokens\n", |seconds, input| format!("{seconds},x,{input},30")),
        lines("time,prompt_tokens,completion_tokens\n", |seconds, input| {
            format!("{},{input},30", 1.7e12 + 1000.0 * seconds)
        }),
        format!("{vllm:#}"),
    ];
    for file in &files {
        let scenario = opened(file);
        assert_eq!(
            [Key::Rate, Key::Input, Key::Output].map(|key| scenario.get(key)),
            ["2", "1100", "30"].map(Some),
            "{file}"
        );
        assert_eq!(scenario, opened(&files[0]));
    }
}

#[test]
fn a_log_is_the_same_as_a_spreadsheet_saves_it() {
    let plain = lines("time,isl,osl\n", |seconds, input| format!("{seconds},{input},30"));
    let files = [
        plain.replace(',', ";"),
        plain.replace(',', "\t"),
        format!("sep=,\nRequests of May\n,,\n{plain},,\n"),
        plain.replace('\n', "\n  \n"),
    ];
    for file in &files {
        assert_eq!(opened(file), opened(&plain), "{file}");
    }
}

#[test]
fn a_change_of_the_clocks_leaves_no_gap() {
    let file = lines("time,isl,osl\n", |seconds, input| {
        if seconds < 5.0 {
            format!("2024-03-10T01:59:{:.1}-08:00,{input},30", 55.0 + seconds)
        } else {
            format!("2024-03-10T03:00:0{:.1}-07:00,{input},30", seconds - 5.0)
        }
    });
    assert_eq!(opened(&file).get(Key::Rate), Some("2"));
}

#[test]
fn times_that_may_be_a_spreadsheets_days_need_their_unit() {
    let file = |header| lines(header, |seconds, input| format!("{},{input},30", 45_422.0 + seconds));
    let refusal = dropped_bytes(file("time,isl,osl\n").as_bytes()).unwrap_err();
    assert!(refusal.contains("its `time` may be in seconds or in a spreadsheet's days"), "{refusal}");
    assert_eq!(opened(&file("time_s,isl,osl\n")).get(Key::Rate), Some("2"));
}

#[test]
fn a_long_log_keeps_its_busiest_stretch() {
    // Requests come once a second, apart from 2,000 in the middle that come ten times as fast and are longer.
    let mut text = String::from("time_ms,isl,osl\n");
    let mut at_ms = 0;
    for index in 0..9000 {
        let is_busy = (4000..6000).contains(&index);
        at_ms += if is_busy { 100 } else { 1000 };
        text += &format!("{at_ms},{},10\n", if is_busy { 700 } else { 500 });
    }
    let scenario = changed(&opened(&text), "view=size&mode=aggregated&model=qwen3-8b&tp=1&pp=1");
    assert_eq!([Key::Rate, Key::Input].map(|key| scenario.get(key)), ["10", "700"].map(Some));
    assert!(
        exported(&scenario, FileKind::Markdown).contains("the busiest 2,000 requests in a row, of the log's 9,000")
    );
}

#[test]
fn a_log_with_no_times_gives_lengths_only() {
    let scenario = opened(&lines("input_len,output_len\n", |_, input| format!("{input},30")));
    assert!(!scenario.has(Key::Rate) && answer(&scenario).warnings.concat().contains("until you enter the requests"));
    assert_eq!(screen(&changed(&scenario, "rate=1&arrival=log")).problems[0].message, "The log has no times.");
}

#[test]
fn a_link_that_is_cut_anywhere_in_its_log_is_not_believed() {
    let scenario = opened(&lines("time,isl,osl\n", |seconds, input| format!("{seconds},{input},30")));
    let text = scenario.get(Key::Log).unwrap();
    assert_eq!(RequestLog::from_text(text).unwrap().entries()[20].at_ms, 10_000);
    assert!((0..text.rfind('.').unwrap()).all(|end| RequestLog::from_text(&text[..end]).is_none()));
}

#[test]
fn a_bad_log_is_refused_with_the_place() {
    let cases = [
        ("time,isl,osl\n1,2,3\n2,many,3\n", "the `isl` of request 2 is `many`, which is not a count of tokens"),
        ("time;isl;osl\n1;1.200;3\n", "the `isl` of request 1 is `1.200`, which is not a count of tokens"),
        ("time,isl,osl\n1,,3\n", "the `isl` of request 1 is blank"),
        ("time,isl,osl\n2024-05-10 01:15:46 PM,2,3\n", "is `2024-05-10 01:15:46 PM`, which is not a time"),
        ("time,isl,osl\n2024-05-10 13:15,2,3\n", "is `2024-05-10 13:15`, which is not a time"),
        ("time,isl,osl\nnoon,2,3\n", "the `time` of request 1 is `noon`, which is not a time"),
        ("time,isl,osl\n1,2,3\n", "it has 1 requests with lengths"),
        ("{\"isl\":1,\"osl\":2}\n{\"isl\":", "request 2 is not valid JSON"),
        ("a,b\n1,2\n", "is not a request log"),
    ];
    for (text, words) in cases {
        let refusal = dropped_bytes(text.as_bytes()).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
}
