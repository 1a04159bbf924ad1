(* SPDX-License-Identifier: GPL-2.0 OR MIT *)
(* What OCaml programs do: closures, tail calls, collections, and exceptions as control flow. *)
exception Found of int
exception Deep

module Names = Map.Make (String)

let sink : int ref = ref 0

let[@inline never] search (limit : int) (values : int list) : int =
  try List.iter (fun value -> if value > limit then raise_notrace (Found value)) values; 0
  with Found value -> value

let[@inline never] note (value : int) : unit =
  sink := !sink + String.length (Printf.sprintf "%d" value)

(* Only some levels of the recursion have a handler, and one of those lets the exception pass. *)
let[@inline never] rec dive (depth : int) (catcher : int) : int =
  if depth = 0 then (if catcher mod 2 = 0 then raise Deep else int_of_string "deep")
  else if depth = catcher then
    (try 1 + dive (depth - 1) catcher with Deep | Failure _ -> note depth; 0)
  else if depth = 1 then (try 2 + dive 0 catcher with Not_found -> 0)
  else (let result = dive (depth - 1) catcher in note result; result + 1)

let[@inline never] tally (table : (int, int) Hashtbl.t) (key : int) : unit =
  Hashtbl.replace table key (1 + try Hashtbl.find table key with Not_found -> 0)

let rec even (number : int) : bool = number = 0 || odd (number - 1)
and odd (number : int) : bool = number <> 0 && even (number - 1)

let () =
  let table = Hashtbl.create 4 and names = ref Names.empty in
  Sys.set_signal Sys.sigusr1 (Sys.Signal_handle note);
  for round = 1 to 150 do
    let values = List.sort compare (List.init 12 (fun i -> i * round mod 31)) in
    tally table (search (round mod 29) values);
    names := Names.add (string_of_int round) (dive 7 (2 + round mod 5)) !names;
    if even round then Unix.kill (Unix.getpid ()) Sys.sigusr1;
    if round mod 50 = 0 then Gc.full_major ()
  done;
  Printf.printf "%d %d\n" !sink (Names.cardinal !names)
