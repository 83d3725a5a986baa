**free
// Exit program for QIBM_QJO_DLT_JRNRCV, format DRCV0100.
// A receiver of a guarded journal may go only once every replica that
// guards the journal has listed it in JRNSYNC/FINISHED.
// It runs as QUSER, who needs *USE authority to it and to its library:
// any error vetoes the deletion, for every journal on the system.
// See docs/receivers.md for how to build and register it.

ctl-opt main(keeprcv) dftactgrp(*no) actgrp(*new) option(*srcstmt);

exec sql set option commit = *none, naming = *sql, closqlcsr = *endmod;

dcl-c KEEP_RECEIVER '0';
dcl-c MAY_DELETE '1';

dcl-ds request_t qualified template;
  receiver char(10) pos(33);
  receiverLibrary char(10) pos(43);
  journal char(10) pos(53);
  journalLibrary char(10) pos(63);
  detached char(13) pos(80); // CYYMMDDHHMMSS
end-ds;

dcl-ds answer_t qualified template;
  length int(10);
  status char(1);
end-ds;

dcl-proc keeprcv;
  dcl-pi *n;
    request likeds(request_t) const;
    answer likeds(answer_t);
  end-pi;

  dcl-s rcv char(10);
  dcl-s rcvLib char(10);
  dcl-s jrn char(10);
  dcl-s jrnLib char(10);
  dcl-s detachTime char(13);
  dcl-s waiting int(10);

  answer.length = %size(answer_t);
  answer.status = KEEP_RECEIVER;

  rcv = request.receiver;
  rcvLib = request.receiverLibrary;
  jrn = request.journal;
  jrnLib = request.journalLibrary;
  detachTime = request.detached;

  // Names wrap: a later bearer of a listed name was detached later.
  exec sql
    select count(*) into :waiting
      from JRNSYNC.FINISHED G
     where G.JOURNAL_LIBRARY = :jrnLib and G.JOURNAL_NAME = :jrn
       and G.RECEIVER_NAME = ''
       and not exists (
         select 1 from JRNSYNC.FINISHED F
          where F.JOURNAL_LIBRARY = G.JOURNAL_LIBRARY
            and F.JOURNAL_NAME = G.JOURNAL_NAME
            and F.PUBLISHER = G.PUBLISHER
            and F.RECEIVER_LIBRARY = :rcvLib and F.RECEIVER_NAME = :rcv
            and F.DETACHED >= :detachTime);

  // If the table cannot be read, the receiver stays.
  if sqlcode >= 0 and sqlcode <> 100 and waiting = 0;
    answer.status = MAY_DELETE;
  endif;
end-proc;
