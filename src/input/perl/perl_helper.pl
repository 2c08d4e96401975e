# Evaluates the user's Perl for perl_helper.c, which describes the requests and the replies.
# The user's code runs in package main and without strict, so the helper's own names are elsewhere.

# This comes first, so that the user's code sees no lexical variable.
sub Muster::compile { eval "package main; sub { $_[0]\n}" }

sub seq ()        { $Muster::seq }
sub slot ()       { $Muster::slot }
sub total_jobs () { $Muster::total }
sub skip ()       { $Muster::skipped = 1 }
sub uq ()         { $Muster::unquoted = 1 }
sub hash          { require B; B::hash($_[0]) }
sub basename      { require File::Basename; File::Basename::basename($_[0]) }
sub dirname       { require File::Basename; File::Basename::dirname($_[0]) }
sub pQ            { $_[0] =~ s/([\\"\$\@])/\\$1/gr }

sub Q {
    my ($text) = @_;
    return $text if $text =~ m{\A[\w.+/-]+\z}a;
    my @runs = map { /'/ ? qq("$_") : "'$_'" } $text =~ /'+|[^']+/g;
    return @runs ? join('', @runs) : "''";
}

my %formats = (
    yyyy_mm_dd_hh_mm_ss => '%Y-%m-%dT%H:%M:%S',
    yyyy_mm_dd_hh_mm    => '%Y-%m-%dT%H:%M',
    yyyy_mm_dd          => '%Y-%m-%d',
    hh_mm_ss            => '%H:%M:%S',
    hh_mm               => '%H:%M',
    yyyymmddhhmmss      => '%Y%m%d%H%M%S',
    yyyymmddhhmm        => '%Y%m%d%H%M',
    yyyymmdd            => '%Y%m%d',
    hhmmss              => '%H%M%S',
    hhmm                => '%H%M',
);
for my $name (keys %formats) {
    *$name = sub () { require POSIX; POSIX::strftime($formats{$name}, localtime) };
}

*{"Muster::Job::$_"} = \&$_ for qw(seq slot skip total_jobs);
$job = bless {}, 'Muster::Job';

my @compiled;

sub Muster::answer {
    my ($kind, $number, @rest) = @_;
    if ($kind eq 'd') {
        $compiled[$number] = Muster::compile($rest[0]) or die $@;
        warn "muster: $& is an internal of GNU parallel, and has no value here\n"
          if $rest[0] =~ /\$(opt::|Global::(?!max_jobs_running\b))\w+/;
        return 'o';
    }
    ($Muster::seq, $Muster::slot, $Global::max_jobs_running, $Muster::total, my $count) =
      splice @rest, 0, 5;
    @arg             = (undef, splice @rest, 0, $count);
    $Muster::skipped = 0;
    my $code = $compiled[$number];
    if ($kind eq 't') {
        @Muster::values = @rest;
        return $code->() && !$Muster::skipped ? 'o' : 's';
    }
    for (@rest) {
        $Muster::unquoted = 0;
        $code->();
        $_ = ($Muster::unquoted ? 'u' : 'q') . $_;
        utf8::downgrade($_, 1) or utf8::encode($_);
    }
    return $Muster::skipped ? 's' : 'o', @rest;
}

open my $socket, '+<&=', 3 or die "muster: perl has no socket: $!\n";
binmode $socket;
$| = 1;
$SIG{$_} = 'IGNORE' for qw(HUP USR1 USR2);    # the run goes on after these
while (read($socket, my $size, 4) == 4) {
    read $socket, my $request, unpack('N', $size);
    my @reply = eval { Muster::answer(unpack '(N/a)*', $request) };
    if (!@reply) {
        @reply = ('e', "$@" =~ s/,? <\$socket> (line|chunk) \d+|\s+\z//gr);
        utf8::downgrade($reply[1], 1) or utf8::encode($reply[1]);
    }
    my $bytes = pack 'N/a', pack '(N/a)*', @reply;
    substr $bytes, 0, syswrite($socket, $bytes) || exit, '' while length $bytes;
}
